// A collective ends on all ranks together, so the rank that spends the least time in it came last.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "judge/analysis/analysis.hpp"
#include "judge/logs/logs.hpp"
#include "judge/losses/losses.hpp"

namespace gpupath::judge {
namespace {

struct Member {
  const Trace* trace;
  const RankSeries* series;
};
/// The ranks of one operation of one communicator.
using Team = std::vector<Member>;

std::map<std::pair<std::string, Operation>, Team> teams_in(const std::vector<Trace>& traces) {
  std::map<std::pair<std::string, Operation>, Team> teams;
  for (const Trace& trace : traces) {
    for (const RankSeries& series : trace.series)
      teams[{series.communicator, series.operation}].push_back({&trace, &series});
  }
  return teams;
}

/// In the others, the root or a sender can leave early.
bool ends_together(Operation operation) { return operation == Operation::all_reduce || is_shared_out(operation); }

/// For each stretch of sequence numbers that all ranks saw alike, their times in it.
std::vector<std::vector<double>> common_stretches(const Team& team) {
  std::uint64_t widest = 1;
  for (const Member& member : team) widest = std::max(widest, member.series->stretch);
  std::map<std::uint64_t, std::vector<std::pair<std::uint64_t, double>>> stretches;
  for (std::size_t rank = 0; rank < team.size(); ++rank) {
    const RankSeries& series = *team[rank].series;
    for (std::size_t i = 0; i < std::min(series.counts.size(), series.seconds.size()); ++i) {
      auto& ranks = stretches[(series.first_stretch + i) * series.stretch / widest];
      ranks.resize(team.size());
      ranks[rank].first += series.counts[i];
      ranks[rank].second += series.seconds[i];
    }
  }
  std::vector<std::vector<double>> common;
  for (const auto& [number, ranks] : stretches) {
    const auto differs = [count = ranks[0].first](const auto& own) { return own.first != count || count == 0; };
    if (std::ranges::any_of(ranks, differs)) continue;
    auto& times = common.emplace_back();
    for (const auto& own : ranks) times.push_back(own.second);
  }
  return common;
}

/// Of the time in NCCL's kernels, the share beside which the usual rank computed nothing.
std::optional<double> exposed_share_of(const Team& team) {
  std::vector<double> shares;
  for (const Member& member : team) {
    if (member.series->exposed_share) shares.push_back(*member.series->exposed_share);
  }
  if (shares.empty()) return std::nullopt;
  std::ranges::sort(shares);
  return shares[shares.size() / 2];
}

struct Lateness {
  Member last{};
  double seconds = 0;  ///< that the usual rank waited longer than it
  double exposed = 0;
  // Of the operation in which it was latest.
  double most = 0;
  std::vector<int> ranks;
  std::set<std::string> hosts;
  std::size_t late_stretches = 0, stretches = 0;
};

std::optional<Lateness> lateness_in(const Team& team) {
  const auto stretches = common_stretches(team);
  if (team.size() < 2 || stretches.empty()) return std::nullopt;
  std::vector<double> totals(team.size());
  for (const auto& times : stretches) std::ranges::transform(totals, times, totals.begin(), std::plus{});
  std::vector<double> sorted = totals;
  std::ranges::sort(sorted);
  const auto place_of = [&](double total) { return std::ranges::find(totals, total) - totals.begin(); };
  const auto last = place_of(sorted[0]);
  const auto usual = place_of(sorted[sorted.size() / 2]);
  const double seconds = totals[usual] - totals[last];
  // Ranks at different places of a ring or a tree leave it a little apart.
  if (seconds <= 0.2 * totals[usual]) return std::nullopt;
  Lateness lateness{team[last], seconds, seconds * exposed_share_of(team).value_or(1), seconds};
  for (std::size_t i = 0; i < team.size(); ++i) {
    if (totals[usual] - totals[i] < seconds / 2) continue;
    lateness.ranks.push_back(team[i].series->rank);
    lateness.hosts.insert(team[i].trace->host);
  }
  lateness.stretches = stretches.size();
  lateness.late_stretches =
      std::ranges::count_if(stretches, [&](const auto& times) { return times[last] < 0.8 * times[usual]; });
  return lateness;
}

Loss late_loss(const Lateness& late, std::vector<const TracedIdle*>& explained) {
  const auto& [trace, series] = late.last;
  const std::string ranks = ranks_label(late.ranks);
  Loss loss{.kind = Loss::Kind::late_rank,
            .what = fmt::format("waiting for {} of {}, in {}", ranks, series->ranks, words_for(series->operation)),
            .seconds = late.seconds,
            .seconds_lost = late.exposed,
            .at_most = true,
            .fix = "even out the ranks' work",
            .finding = {.subjects = {series->process}}};
  loss.finding.evidence = fmt::format(
      "The others waited {} for {} of {} in {}. The last, rank {} ({}), was late in {} of {} parts of the run.",
      format_time(late.seconds), ranks, series->ranks, words_for(series->operation), series->rank, series->process,
      late.late_stretches, late.stretches);
  const auto idle = std::ranges::find(trace->idle, series->process, &TracedIdle::process);
  if (idle != trace->idle.end() && idle->seconds >= late.exposed / 2) {
    const Loss cause = idle_loss(*trace, *idle);
    explained.push_back(&*idle);
    loss.site = cause.site;
    loss.fix = cause.fix;
    loss.finding.evidence += ' ' + cause.finding.evidence;
    loss.finding.fix = "on that rank, " + cause.finding.fix;
  }
  return loss;
}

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
  loss.seconds_lost = lost_of(taken, std::min(taken, size.seconds) * exposed_share_of(team).value_or(1),
                              static_cast<double>(size.bytes) * factor / usual_rate(range->usual));
  loss.at_most = true;
  loss.fix = "find the slow link with gpupath network or p2p";
  loss.finding.evidence = fmt::format(
      "Even the quickest quarter of {} × {} of {} on {} ranks had a bus bandwidth of {}, where about {} is usual.",
      size.count, words_for(operation), format_size(bytes), quickest.ranks, format_rate(*loss.bytes_per_second),
      format_rate(usual_rate(range->usual)));
  return loss;
}

}  // namespace

HostLosses late_rank_losses(const std::vector<Trace>& traces, std::vector<const TracedIdle*>& explained) {
  std::map<std::pair<const Trace*, std::string>, Lateness> by_process;
  for (const auto& [key, team] : teams_in(traces)) {
    const auto more = ends_together(key.second) ? lateness_in(team) : std::nullopt;
    if (!more) continue;
    Lateness& sum = by_process[{more->last.trace, more->last.series->process}];
    const double seconds = sum.seconds + more->seconds;
    const double exposed = sum.exposed + more->exposed;
    if (more->most > sum.most) sum = *more;
    sum.seconds = seconds;
    sum.exposed = exposed;
  }
  HostLosses losses;
  for (const auto& [key, late] : by_process) losses.push_back({late_loss(late, explained), "late", key.first});
  return losses;
}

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
      losses.push_back({collective_loss(report, team, series, *best.second),
                        fmt::format("{} {} {}", name_of(series.operation), series.ranks, size), best.first.trace});
    }
  }
  return losses;
}

}  // namespace gpupath::judge
