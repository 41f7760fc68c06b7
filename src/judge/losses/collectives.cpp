// A traced collective's rate, beside what the links should give.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "base/units.hpp"
#include "judge/analysis/analysis.hpp"
#include "judge/losses/losses.hpp"
#include "judge/losses/teams.hpp"

namespace gpupath::judge {
namespace {

/// Ranks that share a GPU use no link.
bool shares_gpus(const Report& report, const Team& team) {
  const auto here = std::ranges::count(team, report.traces->data(), &Member::trace);
  return here > std::ssize(report.machine.gpus) || (here == team[0].series->ranks && team[0].series->nodes > 1);
}

Loss collective_loss(const Report& report, const Team& team, const RankSeries& quickest, const SizeClass& size) {
  const Operation operation = quickest.operation;
  const std::uint64_t bytes = size.bytes / size.count;
  const double factor = bus_factor_of(operation, quickest.ranks);
  const bool loopback = shares_gpus(report, team);
  Loss loss{.kind = operation == Operation::all_reduce ? Loss::Kind::all_reduce : Loss::Kind::collective,
            .what = fmt::format("{}, {} × {}, {} ranks{}", words_for(operation), size.count, format_size(bytes),
                                quickest.ranks, loopback ? " (loopback)" : ""),
            .seconds = size.seconds,
            .bytes = size.bytes,
            .bytes_per_second = size.quick_bytes_per_second * factor};
  const auto range = loopback || !ends_together(operation)
                         ? std::nullopt
                         : bus_range(report, operation, quickest.ranks, quickest.nodes, bytes);
  if (!range) return loss;
  loss.expected = range->usual;
  // Without the last rank's times, slowness cannot be told from waiting; and small ones take as long as their start.
  if (std::ssize(team) < quickest.ranks || bytes < 16 * MiB || *loss.bytes_per_second >= range->floor) return loss;
  const double taken = static_cast<double>(size.bytes) / std::max(size.quick_bytes_per_second, 1.0);
  loss.seconds_lost = lost_of(taken, std::min(taken, size.seconds) * exposed_share_of(team),
                              static_cast<double>(size.bytes) * factor / usual_rate(range->usual));
  loss.at_most = true;
  loss.fix = "find the slow link with gpupath p2p";
  if (quickest.nodes > 1) {
    loss.fix = "find the slow node or card with gpupath network";
    loss.finding.fix =
        "unset NCCL_ALGO if it is set; else run gpupath network on the job's nodes, and if that finds no slow node or "
        "card, look for congestion";
  }
  loss.finding.evidence =
      fmt::format("Even the quickest of {} × {} of {} on {} ranks had a bus bandwidth of {}, where about {} is usual.",
                  size.count, words_for(operation), format_size(bytes), quickest.ranks,
                  format_rate(*loss.bytes_per_second), format_rate(usual_rate(range->usual)));
  return loss;
}

}  // namespace

HostLosses collective_losses(const Report& report) {
  HostLosses losses;
  for (const auto& [key, team] : teams_in(*report.traces)) {
    if (team[0].series->ranks < 2) continue;
    // The rank that waited least shows best what the links give.
    std::map<int, std::pair<Member, const SizeClass*>> quickest;
    for (const Member& member : team) {
      for (const SizeClass& size : member.series->sizes) {
        if (size.count == 0) continue;
        auto& best = quickest[static_cast<int>(std::bit_width(size.bytes / size.count)) / 2];
        if (best.second == nullptr || size.quick_bytes_per_second > best.second->quick_bytes_per_second)
          best = {member, &size};
      }
    }
    for (const auto& [size, best] : quickest) {
      const RankSeries& series = *best.first.series;
      losses.push_back({.loss = collective_loss(report, team, series, *best.second),
                        .likeness = fmt::format("{} {} {}", name_of(series.operation), series.ranks, size),
                        .trace = best.first.trace,
                        .spans_hosts = series.nodes > 1});
    }
  }
  return losses;
}

}  // namespace gpupath::judge
