#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/failure.hpp"
#include "model/analysis.hpp"
#include "model/capture.hpp"
#include "model/finding.hpp"
#include "model/fleet.hpp"
#include "model/log.hpp"
#include "model/machine.hpp"
#include "model/measurement.hpp"
#include "model/pair_tests.hpp"
#include "model/plan.hpp"
#include "model/soak.hpp"
#include "model/storage.hpp"
#include "model/trace.hpp"

namespace gpupath {

inline constexpr int report_schema = 1;

/// What was asked, so that a saved report is judged as the live one was.
struct Run {
  std::string command;  ///< "check", "topo", "p2p", ...; "explain" for other tools' output
  std::optional<std::string> version;
  std::optional<std::string> started;    ///< UTC, ISO 8601
  std::optional<std::vector<int>> gpus;  ///< those to measure
  std::optional<int> expect_gpus;
  bool force = false;
  std::optional<bool> gpus_named;                     ///< the user chose `gpus`
  std::optional<bool> storage_named;                  ///< the user asked about storage
  std::optional<std::vector<std::string>> ignore;     ///< ids that are left out of the verdict
  std::optional<bool> strict;                         ///< a warning gives exit status 1
  std::optional<std::vector<std::string>> arguments;  ///< as they were typed
  std::optional<bool> gpus_masked;                    ///< CUDA_VISIBLE_DEVICES was set
  std::optional<int> expect_nics;

  static void fields(auto& self, auto&& field) {
    field("command", self.command);
    field("version", self.version);
    field("started", self.started);
    field("gpus", self.gpus);
    field("expect_gpus", self.expect_gpus);
    field("expect_nics", self.expect_nics);
    field("force", self.force);
    field("gpus_named", self.gpus_named);
    field("storage_named", self.storage_named);
    field("ignore", self.ignore);
    field("strict", self.strict);
    field("arguments", self.arguments);
    field("gpus_masked", self.gpus_masked);
  }
};

/// The question that a report answers. Rules and renderers go by this, and never by a command's name.
enum class Scope {
  machine,     ///< every path of a live machine
  topology,    ///< how it is built and set up, with no load
  peers,       ///< its GPUs' links, pair by pair
  reads,       ///< how fast a file is read
  collective,  ///< a collective that was run
  forecast,    ///< an all-reduce that was only predicted
  placement,   ///< which GPUs a job should take
  capture,     ///< other tools' output
  fleet,       ///< many nodes' reports
  program,     ///< a traced command
  health,      ///< a live machine's errors and ports, with no load
  network,     ///< a cluster's nodes, tested in pairs
  other,
};

Scope scope_of(const Run& run);

/// One of several machines whose output is tagged with their names, as pdsh and journalctl do it.
struct Host {
  std::string name;
  Machine machine;
  std::vector<Measurement> measurements;
  std::optional<Storage> storage;
  std::optional<Capture> capture;

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("machine", self.machine);
    field("measurements", self.measurements);
    field("storage", self.storage);
    field("capture", self.capture);
  }
};

struct Report {
  Verdict verdict = Verdict::unknown;
  Run run;
  Machine machine;
  std::vector<Measurement> measurements;
  std::vector<FailedProbe> failed_probes;
  std::optional<Soak> soak;
  std::optional<Storage> storage;
  std::optional<Capture> capture;
  std::optional<Collective> collective;
  std::optional<Logs> logs;
  std::optional<std::vector<Host>> hosts;
  std::vector<Prediction> predictions;
  std::optional<Placement> placement;
  std::optional<Fleet> fleet;
  std::optional<PairTests> pair_tests;
  std::optional<Baseline> baseline;
  std::optional<std::vector<Trace>> traces;  ///< one for each host
  Analysis analysis;
  Findings findings;
  std::vector<NotChecked> not_checked;

  static void fields(auto& self, auto&& field) {
    field("verdict", self.verdict);
    field("run", self.run);
    field("machine", self.machine);
    field("measurements", self.measurements);
    field("failed_probes", self.failed_probes);
    field("soak", self.soak);
    field("storage", self.storage);
    field("capture", self.capture);
    field("collective", self.collective);
    field("logs", self.logs);
    field("hosts", self.hosts);
    field("predictions", self.predictions);
    field("placement", self.placement);
    field("fleet", self.fleet);
    field("pair_tests", self.pair_tests);
    field("baseline", self.baseline);
    field("traces", self.traces);
    field("analysis", self.analysis);
    field("findings", self.findings);
    field("not_checked", self.not_checked);
  }
};

constexpr Exit exit_status(Verdict verdict) {
  return verdict == Verdict::fault ? Exit::fault : verdict == Verdict::unknown ? Exit::unknown : Exit::pass;
}

std::string report_to_json(const Report& report);
/// Throws a bad-input Failure that names the place. Keys that it does not know are ignored.
Report report_from_json(std::string_view text);
/// The JSON Schema of a report.
std::string report_json_schema();

}  // namespace gpupath
