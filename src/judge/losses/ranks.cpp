// What late ranks cost, and what held them up.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.hpp"
#include "judge/logs/logs.hpp"
#include "judge/losses/lateness.hpp"
#include "judge/losses/losses.hpp"

namespace gpupath::judge {
namespace {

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
  HostLosses losses;
  for (const Lateness& late : lateness_among(teams)) {
    losses.push_back({.loss = late.in_turns ? loss_in_turns(late, explained) : steady_loss(late, explained),
                      .likeness = late.in_turns ? "turns" : "late",
                      .trace = late.last.trace,
                      .spans_hosts = late.in_turns && late.last.series->nodes > 1});
  }
  return losses;
}

}  // namespace gpupath::judge
