
#include "io/gds_traffic.hpp"
#include <fmt/core.h>
#include <cstring>
#include "io/gds_session.hpp"
#include "io/system.hpp"
#include "model/path_sum.hpp"

namespace gpupath::io {

Attribution attribute(const std::optional<nvidia::CuFileCounts>& before,
                      const std::optional<nvidia::CuFileCounts>& after, std::uint64_t calls, std::uint64_t bytes) {
  const auto unknown = [calls](const char* why) { return Attribution{{.unknown = calls}, why}; };
  if (!before || !after) {
    return unknown(
        "this cuFile does not count paths, which takes 1.15 (1.17 if topology detection is skipped) and no stale "
        "segment under this process's id in `ipcs -m`");
  }
  if (after->nvfs < before->nvfs || after->p2pdma < before->p2pdma || after->posix < before->posix ||
      after->total < before->total) {
    return unknown("something reset cuFile's counters meanwhile");
  }
  const PathCounts moved{.nvfs = after->nvfs - before->nvfs,
                         .p2pdma = after->p2pdma - before->p2pdma,
                         .cufile_posix = after->posix - before->posix};
  const std::uint64_t counted = moved.nvfs + moved.p2pdma + moved.cufile_posix;
  const std::uint64_t total = after->total - before->total;
  if (counted == 0 || total < calls) {
    return unknown("cuFile's counters name no path, as with RDMA from user space or with statistics stopped");
  }
  if (counted > total) return unknown("cuFile's counters do not add up");

  // cuFile cuts a large call into several requests, so the bytes also show that all the traffic was ours.
  if (total == calls || after->bytes - before->bytes == bytes) {
    Attribution exact{moved, counted < total ? "cuFile's counters name no path for some requests" : ""};
    exact.requests.unknown = total - counted;
    return exact;
  }
  // Whoever made the other requests, if all took one path then ours did.
  if (moved.nvfs == total) return {{.nvfs = calls}};
  if (moved.p2pdma == total) return {{.p2pdma = calls}};
  if (moved.cufile_posix == total) return {{.cufile_posix = calls}};
  return unknown("other cuFile traffic in this process took other paths meanwhile");
}

namespace {

constexpr const char* fell_back = "cuFile fell back to its POSIX path for this file";

}  // namespace

std::optional<std::string> GdsTraffic::move(const Piece& piece) {
  if (mode_ == CompatMode::automatic) return move_if_direct(piece);
  if (const auto& failure = file_.gds().connect()) {
    throw Error(ENOTSUP,
                fmt::format("cannot use cuFile for {}, as compat mode off demands: {}", file_.path(), *failure));
  }
  send(piece);
  return std::nullopt;
}

std::optional<std::string> GdsTraffic::move_if_direct(const Piece& piece) {
  auto& standing = file_.gds().standing(direction_);
  std::unique_lock lock(standing.mutex);
  if (!standing.proven && !standing.refusal) standing.refusal = file_.gds().why_not_to_try();
  if (standing.refusal) return standing.refusal;
  const bool trial = !standing.proven;
  if (!trial) lock.unlock();
  try {
    const Account& account = send(piece);
    if (!trial) return std::nullopt;
    const Attribution paths = paths_of(account);
    if (paths.requests.cufile_posix > 0) {
      standing.refusal = fell_back;
    } else if (paths.requests.unknown > 0 && !file_.uses_user_rdma()) {
      standing.refusal = paths.doubt;
    }
    standing.proven = true;
    return std::nullopt;
  } catch (const Error& error) {
    // If the fault is the file's and not cuFile's, POSIX meets it too, and reports it.
    if (!trial) lock.lock();
    return standing.refusal = error.what();
  }
}

GdsTraffic::Account& GdsTraffic::send(const Piece& piece) {
  const Part& part = *piece.part;
  std::unique_lock lock(mutex_);
  const auto [entry, is_new] = accounts_.try_emplace(part.location.device);
  Account& account = entry->second;
  if (is_new) {
    CUuuid uuid{};
    part.location.context.driver->device_uuid(&uuid, part.location.device);
    std::memcpy(account.gpu.data(), uuid.bytes, account.gpu.size());
    account.before = counts(account);
  }
  lock.unlock();

  // cuFile knows a registration by its base address.
  std::byte* base = part.registered ? part.registered->base : part.buffer;
  const auto calls = file_.gds().move(direction_, base, piece.buffer - base, piece.size, piece.offset);

  lock.lock();
  account.calls += calls;
  account.bytes += piece.size;
  all_registered_ = all_registered_ && part.registered;
  all_aligned_ = all_aligned_ && is_aligned(base, piece.buffer - base, 0) && is_aligned(base, piece.offset, piece.size);
  return account;
}

std::optional<nvidia::CuFileCounts> GdsTraffic::counts(const Account& account) const {
  const auto both = per_process<GdsSession>().counts(account.gpu);
  if (!both) return std::nullopt;
  return direction_ == Direction::read ? both->reads : both->writes;
}

Attribution GdsTraffic::paths_of(const Account& account) const {
  return attribute(account.before, counts(account), account.calls, account.bytes);
}

void GdsTraffic::settle(Receipt& receipt) {
  PathCounts sum;
  for (const auto& [device, account] : accounts_) {
    if (account.calls == 0) continue;
    const Attribution paths = paths_of(account);
    sum += paths.requests;
    receipt.calls += account.calls;
    receipt.registered = all_registered_;
    if (!paths.doubt.empty()) receipt.reason = paths.doubt;
  }
  receipt.requests += sum;
  receipt.bounced = sum.nvfs + sum.p2pdma > 0 && !(all_registered_ && all_aligned_);
  if (sum.cufile_posix == 0) return;
  receipt.reason = per_process<GdsSession>().why_never_direct().value_or(fell_back);
  if (sum.cufile_posix > sum.nvfs + sum.p2pdma) {
    auto& standing = file_.gds().standing(direction_);
    const std::scoped_lock lock(standing.mutex);
    standing.refusal = receipt.reason;
  }
}

}  // namespace gpupath::io
