// The ranks that report a time-out were waiting. The one to look at is behind them, or says nothing.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "judge/logs/logs.hpp"

namespace gpupath::judge {
namespace {

using Ranks = std::vector<const RankProgress*>;

constexpr const char* look_at_the_rank =
    "read that rank's log and its node's dmesg, and take its stack (py-spy dump); the likely causes in order: it is in "
    "other code (loading data, saving, a branch that the others skip), it has died, its GPU or its network card hangs";

std::vector<int> numbers_of(const Ranks& ranks, const auto& wanted) {
  std::vector<int> numbers;
  for (const RankProgress* rank : ranks) {
    if (wanted(*rank)) numbers.push_back(rank->rank);
  }
  return numbers;
}

std::string collective_of(const RankProgress& rank) {
  const std::string operation = rank.operation.value_or("collective");
  return rank.stuck_at ? fmt::format("collective {} ({})", *rank.stuck_at, operation) : operation;
}

/// Sends and receives are numbered apart from collectives, and differ between the ranks by design.
bool is_collective(const RankProgress& rank) {
  return rank.operation != "SEND" && rank.operation != "RECV" && rank.operation != "COALESCED";
}

bool explain_laggard(const Ranks& group, Finding& finding) {
  const auto place = [](const RankProgress* rank) { return rank->stuck_at ? *rank->stuck_at : *rank->enqueued; };
  Ranks placed = group;
  std::erase_if(placed,
                [](const RankProgress* rank) { return !is_collective(*rank) || (!rank->stuck_at && !rank->enqueued); });
  if (placed.empty()) return false;
  const RankProgress* last = std::ranges::min(placed, {}, place);
  Ranks ahead = placed;
  std::erase_if(ahead, [&](const RankProgress* rank) { return !rank->stuck_at || place(rank) == place(last); });
  if (ahead.empty()) return false;
  const auto behind = numbers_of(placed, [&](const RankProgress& rank) { return place(&rank) == place(last); });
  finding.evidence +=
      fmt::format(" Behind the others: {}, {}, while {} had reached {}.", ranks_label(behind),
                  last->stuck_at ? "stuck in " + collective_of(*last)
                                 : fmt::format("which started nothing after collective {}", place(last)),
                  ranks_label(numbers_of(ahead, [](const RankProgress&) { return true; })),
                  collective_of(*std::ranges::max(ahead, {}, place)));
  finding.fix = look_at_the_rank;
  return true;
}

bool explain_mismatch(const Ranks& group, const RankProgress& first, Finding& finding) {
  const auto differs = [&](const RankProgress* rank) {
    const bool same_sizes =
        first.operation != "ALLREDUCE" || !rank->elements || !first.elements || rank->elements == first.elements;
    return rank->stuck_at && rank->stuck_at == first.stuck_at && is_collective(*rank) &&
           (rank->operation != first.operation || !same_sizes);
  };
  const auto other = std::ranges::find_if(group, differs);
  if (other == group.end() || !is_collective(first)) return false;
  const auto call = [](const RankProgress& rank) {
    return fmt::format("rank {} called {}{}", rank.rank, *rank.operation,
                       rank.elements ? fmt::format(" on {} elements", *rank.elements) : "");
  };
  finding.evidence += fmt::format(" The ranks run different code: as collective {}, {}, and {}.", *first.stuck_at,
                                  call(first), call(**other));
  finding.fix =
      "make every rank call the same collectives in the same order; TORCH_DISTRIBUTED_DEBUG=DETAIL shows where they "
      "part";
  return true;
}

/// Only the default group is known to hold every rank up to the highest.
bool needs_all_ranks(const RankProgress& rank) { return rank.group.value_or("0") == "0" && is_collective(rank); }

/// The job's size, if NCCL logged it.
std::optional<int> logged_size(const Report& report) {
  return report.collective && report.collective->log ? report.collective->log->ranks : std::nullopt;
}

std::vector<int> silent_ranks(const Report& report, const Ranks& group, const RankProgress& first) {
  if (!needs_all_ranks(first)) return {};
  const auto stuck = numbers_of(group, [](const RankProgress& rank) { return rank.stuck_at.has_value(); });
  const std::set waiting(stuck.begin(), stuck.end());
  const int named = report.logs->highest_rank.value_or(0);
  const int world = std::min(std::max({logged_size(report).value_or(0) - 1, named, *waiting.rbegin()}), 1 << 17) + 1;
  std::vector<int> silent;
  for (int rank = 0; rank < world; ++rank) {
    if (!waiting.contains(rank)) silent.push_back(rank);
  }
  // Where most are silent, their logs are missing.
  return silent.size() <= waiting.size() ? silent : std::vector<int>{};
}

}  // namespace

void explain_timeout(const Report& report, Finding& finding) {
  Ranks all;
  for (const RankProgress& rank : report.logs->progress) all.push_back(&rank);
  const auto waiting = std::ranges::find_if(all, [](const RankProgress* rank) { return rank->operation.has_value(); });
  if (const auto absent = numbers_of(all, [](const RankProgress& rank) { return rank.absent; }); !absent.empty()) {
    finding.evidence += fmt::format(" PyTorch's desync report says that {} never joined it.", ranks_label(absent));
    finding.fix = look_at_the_rank;
    return;
  }
  if (waiting == all.end()) return;
  const RankProgress& first = **waiting;
  Ranks group = all;
  std::erase_if(group,
                [&](const RankProgress* rank) { return rank->group && first.group && rank->group != first.group; });
  if (explain_laggard(group, finding) || explain_mismatch(group, first, finding) || !first.stuck_at) return;

  finding.evidence +=
      fmt::format(" Waiting in {}: {}.", collective_of(first),
                  ranks_label(numbers_of(group, [](const RankProgress& rank) { return rank.stuck_at.has_value(); })));
  const auto silent = silent_ranks(report, group, first);
  if (!silent.empty()) {
    finding.evidence += fmt::format(" No time-out comes from {}, which may never have joined it.", ranks_label(silent));
    finding.fix = look_at_the_rank;
  } else if (needs_all_ranks(first) && !logged_size(report)) {
    finding.evidence += " If the job has other ranks, and their logs have no time-out, look at those.";
  }
  if (*first.stuck_at > 1) return;
  finding.evidence += " It is the first collective, so the transport may never have worked.";
  const std::string transport =
      "within a node, try NCCL_P2P_DISABLE=1, and if that cures it turn ACS off and boot with iommu=pt; between nodes, "
      "try "
      "NCCL_NET_GDR_LEVEL=0 (GPUDirect RDMA), and check the network's interface and cards (NCCL_SOCKET_IFNAME, "
      "NCCL_IB_HCA)";
  finding.fix = silent.empty() ? transport : "check that every rank gets that far; then " + transport;
}

}  // namespace gpupath::judge
