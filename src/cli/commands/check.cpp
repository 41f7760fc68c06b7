#include "cli/output.hpp"
#include "cli/probe_options.hpp"
#include "judge/judge.hpp"

namespace gpupath::cli {
namespace {

class Check : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Discover, measure and judge every path of this machine";
    usage.examples = {"gpupath check --expect-gpus 8", "gpupath check --format json --output 'reports/%h.json'"};
    describe_expected_gpus(usage, expected_gpus_);
    probes_.describe(usage);
    output_.describe(usage);
  }

  Exit run() override {
    Report report = start_report("check");
    report.run.expect_gpus = expected_gpus_;
    process::Worker worker(run::worker_settings());
    probes_.measure(report, worker);
    judge::judge(report);
    return output_.write(report);
  }

  std::optional<int> expected_gpus_;
  ProbeOptions probes_;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> make_check() { return std::make_unique<Check>(); }

}  // namespace gpupath::cli
