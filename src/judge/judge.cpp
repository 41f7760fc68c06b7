#include "judge/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "judge/analysis/analysis.hpp"
#include "judge/catalogue.hpp"
#include "judge/logs/logs.hpp"
#include "judge/losses/losses.hpp"
#include "judge/rules/pair_tests.hpp"
#include "judge/rules/rules.hpp"
#include "judge/rules/words.hpp"

namespace gpupath::judge {
namespace {

void work_out_ranges(Report& report) {
  report.machine.islands = nvlink_islands(report.machine);
  // A forecast is no fact of the machine, so it cannot be made again.
  if (scope_of(report.run) != Scope::forecast) report.predictions.clear();
  set_link_ranges(report);
  set_read_ranges(report);
  set_allreduce_ranges(report);
  set_sweep_ranges(report);
  set_losses(report);
  report.analysis.latency_domains = latency_domains(report);
  report.analysis.standouts = standouts(report);
}

void apply(std::span<const Rule> some, Report& report) {
  for (const Rule& rule : some) {
    for (Finding& finding : rule.check != nullptr ? rule.check(report) : Findings{}) {
      complete(rule, report.machine, finding);
      report.findings.push_back(std::move(finding));
    }
  }
}

/// Each host is judged alone, and those with the same finding share it. Gives what was not checked on some host.
std::vector<NotChecked> judge_hosts(Report& report) {
  std::vector<std::pair<Finding, std::vector<std::string>>> shared;
  std::map<std::tuple<std::string, Severity, std::string>, std::size_t> places;
  std::vector<NotChecked> gaps;
  for (Host& host : *report.hosts) {
    Report part{.run = {.command = report.run.command},
                .machine = std::move(host.machine),
                .measurements = std::move(host.measurements),
                .storage = std::move(host.storage),
                .capture = host.capture};
    if (report.collective)
      part.collective = Collective{.network_bytes_per_second = report.collective->network_bytes_per_second};
    judge(part);
    for (Finding& finding : part.findings) {
      if (finding.id == "not-measured") continue;  // which is asked of them all together
      const auto [place, is_new] = places.try_emplace({finding.id, finding.severity, finding.evidence}, shared.size());
      if (is_new) shared.emplace_back(std::move(finding), std::vector<std::string>{});
      shared[place->second].second.push_back(host.name);
    }
    for (NotChecked& gap : part.not_checked) {
      if (std::ranges::count(gaps, gap.what, &NotChecked::what) == 0) gaps.push_back(std::move(gap));
    }
    host = {host.name, std::move(part.machine), std::move(part.measurements), std::move(part.storage), host.capture};
  }
  for (auto& [finding, names] : shared) {
    finding.evidence =
        fmt::format("On {}{}: {}", to_number<int>(names[0]) ? "task " : "", some_of(names, 8), finding.evidence);
    finding.subjects = names + finding.subjects;
    finding.paths.clear();
    report.findings.push_back(std::move(finding));
  }
  return gaps;
}

Verdict verdict_of(const Findings& findings) {
  const auto any = [&](Severity severity) { return std::ranges::count(findings, severity, &Finding::severity) > 0; };
  if (any(Severity::fault)) return Verdict::fault;
  if (std::ranges::any_of(findings, &Finding::leaves_unanswered)) return Verdict::unknown;
  return any(Severity::warn) ? Verdict::warn : Verdict::pass;
}

/// They stay in sight, and still explain the symptoms that they cause.
void set_ignored_aside(Report& report) {
  for (Finding& finding : report.findings) {
    if (!report.run.ignore || std::ranges::count(*report.run.ignore, finding.id) == 0) continue;
    finding.evidence += " (Left out of the verdict by --ignore.)";
    finding.severity = Severity::info;
    finding.leaves_unanswered = false;
  }
}

}  // namespace

void complete(const Rule& rule, const Machine& machine, Finding& finding) {
  finding.id = rule.id;
  if (finding.fix.empty()) {
    finding.fix = rule.fix;
    finding.who = rule.owner >= Owner::hardware ? hardware_owner(machine) : rule.who();
  }
  if (rule.owner == Owner::repair && finding.who == Who::provider && finding.severity <= Severity::warn) {
    finding.fix =
        "a tenant cannot mend this: send the provider this report (--format html), and move to another machine";
  }
  std::ranges::sort(finding.paths);
  finding.paths.erase(std::unique(finding.paths.begin(), finding.paths.end()), finding.paths.end());
}

void judge(Report& report) {
  report.findings.clear();
  report.analysis = {};
  work_out_ranges(report);
  // The logs' errors may follow from a fault of the machine, and the last rules ask whether anything was found.
  const auto all = catalogue();
  const auto last_rules = std::ranges::find(all, Area::capture, &Rule::area);
  apply({all.begin(), last_rules}, report);
  const auto hosts_gaps = report.hosts ? judge_hosts(report) : std::vector<NotChecked>{};
  add_logged_findings(report);
  apply({last_rules, all.end()}, report);
  if (report.fleet) report.findings = std::move(report.findings) + findings_of_nodes(*report.fleet);
  if (report.pair_tests) report.findings = std::move(report.findings) + findings_of_nodes(*report.pair_tests);
  set_ignored_aside(report);
  report.analysis.paths = paths(report);
  report.not_checked = report.hosts ? hosts_gaps : not_checked(report);
  std::ranges::stable_sort(report.findings, {}, [](const Finding& finding) {
    return std::pair{finding.severity, -finding.seconds_lost.value_or(0)};
  });
  report.verdict = verdict_of(report.findings);
}

}  // namespace gpupath::judge
