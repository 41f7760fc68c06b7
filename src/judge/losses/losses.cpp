#include "judge/losses/losses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "judge/rules/rules.hpp"
#include "judge/rules/words.hpp"

namespace gpupath::judge {
namespace {

// A loss is large from both of these on.
constexpr double least_large_loss = 0.25;
constexpr double least_large_share = 0.05;
/// Less counts as none, so that it does not outrank a path on which seconds were spent.
constexpr double least_loss = 0.01;

/// From the first data or kernel on: Python may take longer to start than a model to load.
double working_seconds(const Trace& trace) {
  const auto first = std::ranges::find_if(trace.timeline, [](const Slice& slice) {
    return slice.kernels + slice.collectives + slice.copies + slice.reads >= 0.05;
  });
  if (first == trace.timeline.end()) return trace.seconds;
  return trace.seconds * static_cast<double>(trace.timeline.end() - first) / static_cast<double>(trace.timeline.size());
}

Loss completed(const HostLosses& alike, bool names_hosts) {
  Loss loss = alike[0].loss;
  const Trace& trace = *alike[0].trace;
  Finding& finding = loss.finding;
  std::vector<std::string> hosts;
  for (const auto& one : alike) {
    if (one.spans_hosts || one.loss.seconds_lost < loss.seconds_lost / 2) continue;
    if (std::ranges::count(hosts, one.trace->host) == 0) hosts.push_back(one.trace->host);
  }
  if (alike.size() > 1) loss.what += fmt::format(", and {} like it", alike.size() - 1);
  if (names_hosts && !hosts.empty()) {
    loss.hosts = hosts;
    finding.evidence = fmt::format("On {}: {}", some_of(hosts), finding.evidence);
    finding.subjects = hosts + finding.subjects;
  }
  if (loss.seconds_lost <= 0) loss.fix.reset();
  const bool is_large = loss.seconds_lost >= std::max(least_large_loss, least_large_share * working_seconds(trace));
  finding.severity = is_large && !alike[0].may_be_noise ? Severity::warn : Severity::info;
  finding.seconds_lost = loss.seconds_lost;
  finding.cost = fmt::format("{}{} of the {} traced", loss.at_most ? "at most " : "", format_time(loss.seconds_lost),
                             format_time(trace.seconds));
  return loss;
}

}  // namespace

double lost_of(double seconds, double waited, double needed) {
  return seconds > needed && seconds > 0 ? std::min(waited, seconds) * (1 - needed / seconds) : 0;
}

std::string at_sites(const Sites& sites) {
  std::vector<std::string> places;
  for (const Site& site : sites) {
    if (places.empty() || site.share >= 0.15) places.push_back(site.place);
  }
  if (places.empty()) return {};
  return (places[0].starts_with("near ") ? " " : " at ") + join(places, " and ");
}

std::optional<std::string> first_site(const Sites& sites) {
  return sites.empty() ? std::nullopt : std::optional(sites[0].place);
}

void set_losses(Report& report) {
  if (!report.traces) return;
  std::vector<const TracedIdle*> explained;
  HostLosses all = late_rank_losses(*report.traces, explained) + collective_losses(report);
  for (Trace& trace : *report.traces) {
    // The report's machine is the first host's, and the others keep the ranges that their own gave.
    const bool is_here = &trace == report.traces->data();
    if (is_here) set_copy_ranges(report.machine, trace);
    LoadShares in_loads(trace.copies.size());
    all = std::move(all) + read_losses(trace, in_loads);
    all = std::move(all) + copy_losses(is_here ? &report.machine : nullptr, trace, in_loads);
    for (const TracedIdle& idle : trace.idle) {
      if (std::ranges::count(explained, &idle) == 0) all.push_back({idle_loss(trace, idle), "idle", &trace});
    }
  }
  for (HostLoss& one : all) {
    if (one.loss.seconds_lost < least_loss) one.loss.seconds_lost = 0;
  }
  std::ranges::stable_sort(all, std::greater{},
                           [](const HostLoss& one) { return std::pair{one.loss.seconds_lost, one.loss.seconds}; });
  std::vector<HostLosses> groups;
  std::map<std::tuple<Loss::Kind, std::string, std::optional<std::string>>, std::size_t> places;
  for (HostLoss& one : all) {
    const auto [place, is_new] = places.try_emplace({one.loss.kind, one.likeness, one.loss.site}, groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(std::move(one));
  }
  auto& losses = report.analysis.losses.emplace();
  for (const HostLosses& alike : groups) losses.push_back(completed(alike, report.traces->size() > 1));
}

Findings findings_of_losses(const Report& report, Loss::Kind kind) {
  Findings findings;
  if (!report.analysis.losses) return findings;
  for (const Loss& loss : *report.analysis.losses) {
    if (loss.kind == kind && loss.finding.severity == Severity::warn) findings.push_back(loss.finding);
  }
  return findings;
}

Findings pageable_copies(const Report& report) { return findings_of_losses(report, Loss::Kind::pageable_copies); }
Findings small_copies(const Report& report) { return findings_of_losses(report, Loss::Kind::small_copies); }
Findings copies_slow(const Report& report) { return findings_of_losses(report, Loss::Kind::copies); }
Findings file_read_slow(const Report& report) { return findings_of_losses(report, Loss::Kind::file_read); }
Findings gpu_starved(const Report& report) { return findings_of_losses(report, Loss::Kind::idle_gpu); }
Findings rank_late(const Report& report) { return findings_of_losses(report, Loss::Kind::late_rank); }

}  // namespace gpupath::judge
