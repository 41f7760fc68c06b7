#include "cli/output.hpp"
#include "cli/probe_options.hpp"
#include "judge/judge.hpp"

namespace gpupath::cli {
namespace {

class ReadHealth : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Look for errors, throttling and bad network ports; safe beside a running job";
    usage.examples = {"gpupath health", "gpupath health --expect-gpus 8 --deadline 4s --format line"};
    describe_expected_gpus(usage, expected_gpus_);
    describe_expected_nics(usage, expected_nics_);
    describe_timeout(usage, patience_);
    output_.describe_node_name(usage);
    output_.describe(usage);
  }

  Exit run() override {
    Report report = start_report("health");
    report.run.expect_gpus = expected_gpus_;
    report.run.expect_nics = expected_nics_;
    os::Worker worker;
    run::discover_machine(report, worker, patience_);
    const run::HealthWatch once(report, worker, patience_);
    judge::judge(report);
    return output_.write(report);
  }

  std::optional<int> expected_gpus_;
  std::optional<int> expected_nics_;
  double patience_ = run::default_patience;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> make_health() { return std::make_unique<ReadHealth>(); }

}  // namespace gpupath::cli
