#include "judge/losses/lateness.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace gpupath::judge {
namespace {

/// Ranks at different places of a ring or a tree leave it a little apart.
constexpr double least_waiting_share = 0.2;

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
    late.exposed = late.seconds * exposed_share_of(team);
  }
  return found;
}

using Process = std::pair<const Trace*, std::string>;

Process process_of(const Member& member) { return {member.trace, member.series->process}; }

/// One process's lateness in all its teams. The waits of one other process add up; those of two run side by side.
struct Account {
  struct Waits {
    double seconds = 0, exposed = 0;
  };

  Lateness worst;
  std::map<Process, Waits> by_waiter;

  void add(const Lateness& late) {
    if (worst.team == nullptr || late.seconds > worst.seconds) worst = late;
    const std::set<int> late_ranks(late.ranks.begin(), late.ranks.end());
    std::set<Process> waiters;
    for (const Member& member : *late.team) {
      if (late.in_turns || !late_ranks.contains(member.series->rank)) waiters.insert(process_of(member));
    }
    for (const Process& waiter : waiters) {
      by_waiter[waiter].seconds += late.seconds;
      by_waiter[waiter].exposed += late.exposed;
    }
  }

  Lateness sum() const {
    Lateness late = worst;
    for (const auto& [waiter, waits] : by_waiter) {
      late.seconds = std::max(late.seconds, waits.seconds);
      late.exposed = std::max(late.exposed, waits.exposed);
    }
    return late;
  }
};

/// A rank that waits in one team, as for its tensor-parallel neighbour, comes late to the next. Those who only wait for
/// each other stay.
void drop_those_held_up(std::map<Process, Account>& accounts) {
  std::map<Process, double> late_by;
  for (const auto& [process, account] : accounts) late_by[process] = account.sum().seconds;
  std::map<Process, std::vector<Process>> holds_up;
  std::set<Process> held;
  for (const auto& [process, account] : accounts) {
    for (const auto& [waiter, waits] : account.by_waiter) {
      if (waiter == process || !late_by.contains(waiter) || waits.seconds < 0.75 * late_by[waiter]) continue;
      holds_up[process].push_back(waiter);
      held.insert(waiter);
    }
  }
  std::vector<Process> causes;
  for (const auto& [process, account] : accounts) {
    if (!held.contains(process)) causes.push_back(process);
  }
  for (std::size_t i = 0; i < causes.size(); ++i) {
    for (const Process& waiter : holds_up[causes[i]]) {
      if (accounts.erase(waiter) > 0) causes.push_back(waiter);
    }
  }
}

}  // namespace

std::vector<Lateness> lateness_among(const Teams& teams) {
  std::map<Process, Account> steady;
  std::map<Process, Account> in_turns;
  for (const auto& [key, team] : teams) {
    for (const Lateness& late : lateness_in(team)) (late.in_turns ? in_turns : steady)[process_of(late.last)].add(late);
  }
  drop_those_held_up(steady);
  std::vector<Lateness> all;
  for (const auto* accounts : {&steady, &in_turns}) {
    for (const auto& [process, account] : *accounts) all.push_back(account.sum());
  }
  return all;
}

}  // namespace gpupath::judge
