#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "judge/rules/rules.hpp"
#include "judge/rules/words.hpp"
#include "model/causes.hpp"

namespace gpupath::judge {
namespace {

std::string probe_label(const FailedProbe& probe) {
  std::string label = probe.step;
  for (std::size_t i = 0; i < probe.subjects.size(); ++i) {
    label += (i == 0 ? " of " : probe.subjects.size() == 2 ? " → " : ", ") + endpoint_label(probe.subjects[i]);
  }
  return label;
}

bool touches_busy_gpu(const Machine& machine, const FailedProbe& probe) {
  return std::ranges::any_of(probe.subjects, [&](const std::string& subject) { return is_busy(machine, subject); });
}

bool has_own_rule(const Machine& machine, const FailedProbe& probe) {
  const Cause cause = cause_of(probe.detail);
  return cause == Cause::fabric_not_ready || cause == Cause::driver_mismatch ||
         (!machine.gpus.empty() && (cause == Cause::memory_error || cause == Cause::nvlink_error));
}

/// Whether that happened before any path was tried.
bool only_at_start(const Report& report, Mishap mishap) {
  return std::ranges::all_of(report.failed_probes, [&](const FailedProbe& probe) {
    return probe.mishap != mishap || probe.step == discovery_step || probe.step == cuda_start_step;
  });
}

/// One finding for all the probes that ended in one way.
Findings probes_that(const Report& report, Mishap mishap, Severity severity, const char* what, const char* cost) {
  Finding finding{.severity = Severity::unknown, .cost = cost, .leaves_unanswered = true};
  std::vector<std::string> labels;
  std::string detail;
  for (const auto& probe : report.failed_probes) {
    if (probe.mishap != mishap || has_own_rule(report.machine, probe)) continue;
    if (labels.empty()) detail = probe.detail;
    if (std::ranges::count(labels, probe_label(probe)) == 0) labels.push_back(probe_label(probe));
    // Another job's time slices can hold a kernel back for longer than it waits.
    if (!touches_busy_gpu(report.machine, probe)) finding.severity = severity;
    if (probe.subjects.size() == 2) blame(finding, {probe.subjects[0], probe.subjects[1]});
    for (const auto& subject : probe.subjects) {
      if (std::ranges::count(finding.subjects, subject) == 0) finding.subjects.push_back(subject);
    }
  }
  if (labels.empty()) return {};
  finding.evidence = fmt::format("The {} {}: {}.", some_of(labels), what, detail);
  return {finding};
}

}  // namespace

Findings probe_crashed(const Report& report) {
  return probes_that(report, Mishap::crash, Severity::fault, "crashed", "a job that takes this path can crash");
}

Findings out_of_memory(const Report& report) {
  return probes_that(report, Mishap::out_of_memory, Severity::unknown, "found too little free memory",
                     "it was not measured");
}

Findings probe_timeout(const Report& report) {
  Findings findings =
      probes_that(report, Mishap::timeout, Severity::fault, "did not finish", "a job that takes this path can hang");
  if (!findings.empty() && only_at_start(report, Mishap::timeout)) {
    findings[0].cost = "the driver hangs, and so will any program that uses a GPU";
    findings[0].fix = "look for NVRM and Xid lines in dmesg, and restart the machine";
    findings[0].who = Who::administrator;
  }
  return findings;
}

Findings deadline_reached(const Report& report) {
  const auto first = std::ranges::find(report.failed_probes, Mishap::deadline, &FailedProbe::mishap);
  if (first == report.failed_probes.end()) return {};
  return {{.evidence = fmt::format("The deadline passed during the {}.", probe_label(*first)),
           .cost = "that step and those after it were not done",
           .leaves_unanswered = true}};
}

Findings probe_failed(const Report& report) {
  Findings findings = probes_that(report, Mishap::error, Severity::unknown, "failed", "it was not measured");
  if (findings.empty()) return findings;
  Finding& finding = findings[0];
  if (!probes_with(report, Cause::library_missing).empty()) {
    finding.fix =
        "install that library, or add its folder to LD_LIBRARY_PATH; a container gets the driver's own with "
        "NVIDIA_DRIVER_CAPABILITIES=compute,utility";
  } else if (!probes_with(report, Cause::kernels_unsuited).empty()) {
    finding.fix =
        "this build does not suit the machine, which may be sound: install gpupath's wheel or archive, which suit "
        "driver 525 and Volta or later, or run make clean and make here";
  } else if (!report.machine.gpus.empty() && only_at_start(report, Mishap::error)) {
    finding.severity = Severity::fault;
    finding.cost = "the driver lists GPUs, but no CUDA program can use them";
    finding.fix =
        "look for NVRM and Xid lines in dmesg; load nvidia_uvm again (rmmod, then modprobe), or restart the machine";
    finding.who = Who::administrator;
  } else if (!probes_with(report, Cause::contained_error).empty()) {
    finding.fix = "this error can be the hardware's: look for an Xid in dmesg, and run it again";
  }
  return findings;
}

}  // namespace gpupath::judge
