#include "judge/judge.hpp"

#include <algorithm>

namespace gpupath::judge {

Verdict verdict_of(const Findings& findings) {
  const auto any = [&](Severity severity) { return std::ranges::count(findings, severity, &Finding::severity) > 0; };
  if (any(Severity::fault)) return Verdict::fault;
  if (std::ranges::any_of(findings, &Finding::leaves_unanswered)) return Verdict::unknown;
  return any(Severity::warn) ? Verdict::warn : Verdict::pass;
}

void judge(Report& report) {
  report.findings.clear();
  report.analysis = {};
  report.machine.islands = nvlink_islands(report.machine);
  judge_storage(report);
  judge_collective(report);
  judge_capture(report);
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  report.verdict = verdict_of(report.findings);
}

}  // namespace gpupath::judge
