// A transfer at work: which way each piece goes, and the receipt.
#include "io/transfer.hpp"

#include <algorithm>
#include <numeric>

#include "base/units.hpp"
#include "io/pool.hpp"
#include "io/system.hpp"

namespace gpupath::io {
namespace {

/// Below this, the kernel's read-ahead gains more than O_DIRECT does.
constexpr std::size_t smallest_direct_range = 256 * KiB;

struct Workers {
  std::atomic<unsigned> count = 0;
};

void count_as_moved(const Piece& piece) {
  std::uint64_t bytes = piece.size;
  for (const Part& part : std::span(piece.part + 1, piece.part->followers)) bytes += part.size;
  add_to_bytes_moved(bytes);
}

}  // namespace

Receipt Transfer::run() {
  earlier_work_.wait();
  plan();
  if (parts_.empty()) return {.method = "buffered"};
  per_process<Pool>().run_together([this] { work(); }, threads_);
  if (failure_) std::rethrow_exception(failure_);
  // A mapping reads as zeros where its last page has been cut off.
  if (total_.bytes[static_cast<int>(Way::mmap)] > 0) {
    const std::uint64_t now = file_->size();
    if (std::ranges::any_of(parts_, [now](const Part& part) { return part.offset + part.size > now; })) {
      file_->fail_as_truncated();
    }
  }
  return receipt();
}

std::pair<std::uint64_t, std::uint64_t> Transfer::claim_pieces() {
  const std::uint64_t all = pieces_up_to_.back();
  const std::uint64_t count =
      reads_in_runs_ ? pieces_in_a_run(all - std::min(next_.load(), all), piece_size_, threads_) : 1;
  const std::uint64_t first = std::min(next_.fetch_add(count), all);
  return {first, std::min(first + count, all)};
}

void Transfer::work() noexcept {
  auto& at_work = per_process<Workers>().count;
  ++at_work;
  try {
    Tally tally;
    std::optional<Lane> lane;
    for (std::uint64_t index = 0, end = 0; !failed_; ++index) {
      if (index == end) std::tie(index, end) = claim_pieces();
      if (index == end) break;
      const Piece piece = piece_at(index);
      const Location& location = piece.part->location;
      if (!lane || lane->context() != location.context.handle) {
        if (lane) lane->finish();
        const std::size_t slot = slot_size(slot_wanted_, threads_, location.on_gpu());
        lane.emplace(*file_, location.context, outbox_for(location), slot, at_work > spare_cores_);
      }
      move(piece, *lane, tally);
      count_as_moved(piece);
    }
    if (lane) lane->finish();
    const std::scoped_lock lock(mutex_);
    std::ranges::transform(total_.bytes, tally.bytes, total_.bytes.begin(), std::plus{});
    total_.calls += tally.calls;
    total_.own_requests += tally.own_requests;
    if (total_.reason.empty()) total_.reason = std::move(tally.reason);
  } catch (...) {
    failed_ = true;
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
  --at_work;
}

Outbox* Transfer::outbox_for(const Location& location) {
  if (!location.on_gpu()) return nullptr;
  const std::scoped_lock lock(mutex_);
  return &outboxes_.try_emplace(location.context.handle, location.context, location.device, threads_).first->second;
}

void Transfer::move(const Piece& piece, Lane& lane, Tally& tally) {
  if (piece.part->followers > 0) {
    const std::span parts(piece.part, 1 + piece.part->followers);
    tally.calls += lane.read_together(parts);
    for (const Part& part : parts) tally.bytes[static_cast<int>(Way::buffered)] += part.size;
    tally.own_requests += parts.size();
    if (tally.reason.empty()) tally.reason = why_not_cufile(*piece.part, false);
    return;
  }
  // A huge task would pin as much of the page cache, so it is staged instead.
  if (mapping_ && !piece.part->small && piece.size <= staging_budget) {
    if (lane.read_mapped(piece)) {
      tally.bytes[static_cast<int>(Way::mmap)] += piece.size;
      tally.calls += 1;
      tally.own_requests += (piece.size - 1) / settings_.task_size + 1;
      tally.reason = why_not_cufile(*piece.part, true);
      return;
    }
    mapping_ = false;
  }
  for (std::size_t done = 0; done < piece.size && !failed_;) {
    const Piece task = piece.slice(done, settings_.task_size);
    move_task(task, lane, tally);
    done += task.size;
  }
}

void Transfer::move_task(const Piece& task, Lane& lane, Tally& tally) {
  const Part& part = *task.part;
  const bool reading = direction_ == Direction::read;
  const bool cached = reading && !part.small && residency_->holds(task.offset, task.size, 2);
  if (const char* why = why_not_cufile(part, cached)) {
    if (tally.reason.empty()) tally.reason = why;
  } else if (auto refusal = gds_.move(task)) {
    tally.reason = std::move(*refusal);
  } else {
    tally.bytes[static_cast<int>(Way::cufile)] += task.size;
    return;
  }

  const bool cold = !cached && !part.small && part.size >= smallest_direct_range;
  const bool directly =
      reading ? settings_.read_method == ReadMethod::direct || (settings_.read_method == ReadMethod::automatic && cold)
              : settings_.direct_writes && is_aligned(nullptr, task.offset, task.size);
  tally.calls += reading ? lane.read(task, directly && file_->has_direct()) : lane.write(task, directly);
  tally.bytes[static_cast<int>(directly && file_->has_direct() ? Way::direct : Way::buffered)] += task.size;
  ++tally.own_requests;
}

const char* Transfer::why_not_cufile(const Part& part, bool cached) const {
  if (!part.location.on_gpu()) return "the buffer is host memory";
  if (settings_.compat_mode == CompatMode::on) {
    const bool caches = direction_ == Direction::read && settings_.read_method == ReadMethod::buffered;
    return caches ? "the read was asked to go through the page cache" : "compat mode is on";
  }
  if (part.small) return "the range is smaller than the GDS threshold";
  if (part.location.managed) return "the buffer is managed memory";
  if (settings_.compat_mode == CompatMode::off) return nullptr;
  if (direction_ == Direction::read && settings_.read_method == ReadMethod::mmap) return "the read method is mmap";
  return cached ? "the data was in the page cache, which is faster than the drive" : nullptr;
}

Receipt Transfer::receipt() {
  constexpr std::array names{"mmap", "buffered", "direct", "cufile"};
  Receipt receipt{.bytes = std::reduce(total_.bytes.begin(), total_.bytes.end()),
                  .calls = total_.calls,
                  .requests = {.own_posix = total_.own_requests},
                  .method = names.at(std::ranges::max_element(total_.bytes) - total_.bytes.begin()),
                  .reason = std::move(total_.reason)};
  gds_.settle(receipt);
  add_to_totals(direction_, receipt);
  return receipt;
}

}  // namespace gpupath::io
