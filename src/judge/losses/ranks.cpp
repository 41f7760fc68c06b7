// A collective ends on all ranks together, so the rank that spends the least time in it came last.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/units.hpp"
#include "judge/logs/logs.hpp"
#include "judge/losses/losses.hpp"
#include "judge/losses/teams.hpp"

namespace gpupath::judge {
namespace {

/// Ranks at different places of a ring or a tree leave it a little apart.
constexpr double least_waiting_share = 0.2;

struct Lateness {
  const Team* team = nullptr;
  Member last{};          ///< or the team's first, if they take turns
  bool in_turns = false;  ///< no rank is late much more often than the others
  double seconds = 0;     ///< that the usual rank waited longer than the last
  double exposed = 0;
  // Of the operation in which it was latest.
  double most = 0;
  std::vector<int> ranks;
  std::size_t late_parts = 0, parts = 0;  ///< stretches, or samples if they take turns
  std::map<int, int> times_last;          ///< by rank, in those samples
};

double mean_of(const Times& times) {
  return std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
}

struct Order {
  std::ptrdiff_t last, usual;
};

Order order_of(const Times& times) {
  Times sorted = times;
  std::ranges::sort(sorted);
  const auto place_of = [&](double time) { return std::ranges::find(times, time) - times.begin(); };
  return {place_of(sorted[0]), place_of(sorted[sorted.size() / 2])};
}

std::optional<Lateness> steady_lateness(const Team& team, const std::vector<Times>& stretches, const Times& totals) {
  const Order order = order_of(totals);
  const double usual = totals[order.usual];
  Lateness late{.last = team[order.last], .seconds = usual - totals[order.last], .parts = stretches.size()};
  if (late.seconds <= least_waiting_share * usual) return std::nullopt;
  for (std::size_t i = 0; i < team.size(); ++i) {
    if (usual - totals[i] >= late.seconds / 2) late.ranks.push_back(team[i].series->rank);
  }
  late.late_parts = std::ranges::count_if(stretches, [&](const Times& times) {
    return times[order.last] < (1 - least_waiting_share) * times[order.usual];
  });
  return late;
}

/// Where the late rank changes from step to step, every rank's sum is alike. Only single collectives show it, and tell
/// it from a slow network, which holds up the last rank too.
std::optional<Lateness> lateness_in_turns(const Team& team, const Times& totals) {
  constexpr double launch_jitter = 1e-3;
  constexpr std::size_t fewest_late_ranks = 2;
  const auto samples = common_samples(team);
  Lateness late{.last = team[0], .in_turns = true, .parts = samples.size()};
  double waited = 0;
  double spent = 0;
  for (const Times& times : samples) {
    const Order order = order_of(times);
    const double wait = times[order.usual] - times[order.last];
    spent += mean_of(times);
    if (wait < launch_jitter || wait <= least_waiting_share * times[order.usual]) continue;
    waited += wait;
    ++late.late_parts;
    ++late.times_last[team[order.last].series->rank];
  }
  if (late.times_last.size() < fewest_late_ranks || spent <= 0) return std::nullopt;
  late.seconds = mean_of(totals) * waited / spent;
  for (const auto& [rank, count] : late.times_last) late.ranks.push_back(rank);
  return late;
}

/// By chance, some rank is always late a little more often. To be named among ranks that take turns, it must be late
/// throughout the run, and last far more often than its share.
bool stands_out(const Lateness& steady, const Lateness& turns, std::size_t ranks) {
  const double share = static_cast<double>(turns.late_parts) / static_cast<double>(ranks);
  const auto last = turns.times_last.find(steady.last.series->rank);
  return 4 * steady.late_parts > 3 * steady.parts && last != turns.times_last.end() &&
         last->second > share + 3 * std::sqrt(share);
}

std::vector<Lateness> lateness_in(const Team& team) {
  const auto stretches = common_stretches(team);
  if (team.size() < 2 || stretches.empty() || !ends_together(team[0].series->operation)) return {};
  Times totals(team.size());
  for (const auto& times : stretches) std::ranges::transform(totals, times, totals.begin(), std::plus{});
  const auto steady = steady_lateness(team, stretches, totals);
  auto turns = lateness_in_turns(team, totals);
  std::vector<Lateness> found;
  if (turns && (!steady || turns->seconds > 2 * steady->seconds)) {
    if (steady && stands_out(*steady, *turns, team.size())) {
      found.push_back(*steady);
      turns->seconds -= steady->seconds;
    }
    found.push_back(*turns);
  } else if (steady) {
    found.push_back(*steady);
  }
  for (Lateness& late : found) {
    late.team = &team;
    late.most = late.seconds;
    late.exposed = late.seconds * exposed_share_of(team);
  }
  return found;
}

const TracedIdle* idle_of(const Member& member) {
  const auto idle = std::ranges::find(member.trace->idle, member.series->process, &TracedIdle::process);
  return idle == member.trace->idle.end() ? nullptr : &*idle;
}

Loss waiting(const Lateness& late, const std::string& whom) {
  return {.kind = Loss::Kind::late_rank,
          .what = fmt::format("waiting for {}, in {}", whom, words_for(late.last.series->operation)),
          .seconds = late.seconds,
          .seconds_lost = late.exposed,
          .at_most = true,
          .fix = "even out the ranks' work"};
}

void blame_idle(Loss& loss, const Member& member, const char* where) {
  const Loss cause = idle_loss(*member.trace, *idle_of(member));
  loss.site = cause.site;
  loss.fix = cause.fix;
  loss.finding.evidence += ' ' + cause.finding.evidence;
  loss.finding.fix = fmt::format("{}, {}", where, cause.finding.fix);
}

Loss steady_loss(const Lateness& late, std::vector<const TracedIdle*>& explained) {
  const RankSeries& series = *late.last.series;
  const std::string ranks = fmt::format("{} of {}", ranks_label(late.ranks), series.ranks);
  Loss loss = waiting(late, ranks);
  loss.finding.subjects = {series.process};
  loss.finding.evidence =
      fmt::format("The others waited {} for {} in {}. The last, rank {} ({}), was late in {} of {} parts of the run.",
                  format_time(late.seconds), ranks, words_for(series.operation), series.rank, series.process,
                  late.late_parts, late.parts);
  if (const TracedIdle* idle = idle_of(late.last); idle != nullptr && idle->seconds >= late.exposed / 2) {
    blame_idle(loss, late.last, "on that rank");
    explained.push_back(idle);
  }
  return loss;
}

Loss loss_in_turns(const Lateness& late, std::vector<const TracedIdle*>& explained) {
  const RankSeries& series = *late.last.series;
  Loss loss = waiting(late, fmt::format("{} ranks in turn", series.ranks));
  loss.finding.evidence = fmt::format(
      "The {} ranks take turns at being late, and waited about {} for each other in {}. In {} of {} calls looked at, "
      "the last came well after the usual rank; it was one of {}.",
      series.ranks, format_time(late.seconds), words_for(series.operation), late.late_parts, late.parts,
      ranks_label(late.ranks));
  loss.finding.fix =
      "give the ranks equal work in each step, such as batches with as many tokens; else look for pauses that strike "
      "one rank at a time, such as a DataLoader's or the garbage collector's";
  std::set<const TracedIdle*> pauses;
  const Member* longest = nullptr;
  double paused = 0;
  for (const Member& member : *late.team) {
    const TracedIdle* idle = idle_of(member);
    if (idle == nullptr || !pauses.insert(idle).second) continue;
    paused += idle->seconds;
    if (longest == nullptr || idle->seconds > idle_of(*longest)->seconds) longest = &member;
  }
  // Pauses that come to much more than the waits strike several ranks at once, and are a loss of their own.
  if (longest != nullptr && paused >= late.exposed / 2 && paused <= 1.5 * late.exposed) {
    blame_idle(loss, *longest, "on every rank");
    explained.insert(explained.end(), pauses.begin(), pauses.end());
  }
  return loss;
}

}  // namespace

HostLosses late_rank_losses(const std::vector<Trace>& traces, std::vector<const TracedIdle*>& explained) {
  const auto teams = teams_in(traces);
  std::map<std::tuple<const Trace*, std::string, bool>, Lateness> by_process;
  for (const auto& [key, team] : teams) {
    for (const Lateness& more : lateness_in(team)) {
      Lateness& sum = by_process[{more.last.trace, more.last.series->process, more.in_turns}];
      const double seconds = sum.seconds + more.seconds;
      const double exposed = sum.exposed + more.exposed;
      if (sum.team == nullptr || more.most > sum.most) sum = more;
      sum.seconds = seconds;
      sum.exposed = exposed;
    }
  }
  HostLosses losses;
  for (const auto& [key, late] : by_process) {
    losses.push_back({.loss = late.in_turns ? loss_in_turns(late, explained) : steady_loss(late, explained),
                      .likeness = late.in_turns ? "turns" : "late",
                      .trace = late.last.trace,
                      .spans_hosts = late.in_turns && late.last.series->nodes > 1});
  }
  return losses;
}

}  // namespace gpupath::judge
