#include "cli/output.hpp"
#include "cli/probe_options.hpp"
#include "judge/judge.hpp"
#include "live/run/gpu_list.hpp"
#include "live/run/storage.hpp"

namespace gpupath::cli {
namespace {

class Topo : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Show and judge the topology and its settings, without loading any GPU";
    usage.examples = {"gpupath topo", "gpupath topo --storage /data", "gpupath topo --expect-gpus 8 --format json"};
    describe_gpu_list(usage, names_);
    describe_expected_gpus(usage, expected_gpus_);
    describe_expected_nics(usage, expected_nics_);
    usage.option("--storage", "PATH", "Also list what stands between this file or folder and GPUDirect Storage",
                 [this](const auto& text) { storage_ = text; });
    describe_timeout(usage, patience_);
    output_.describe_node_name(usage);
    output_.describe(usage);
  }

  Exit run() override {
    output_.spare({storage_.value_or("")});
    Report report = start_report("topo");
    report.run.expect_gpus = expected_gpus_;
    report.run.expect_nics = expected_nics_;
    os::Worker worker(run::with_storage_settings({}));
    run::discover_machine(report, worker, patience_);
    if (!names_.empty()) run::narrow_to(report, run::resolve_gpus(report.machine, names_));
    if (storage_) run::examine_storage(report, worker, *storage_, patience_);
    judge::judge(report);
    return output_.write(report);
  }

  std::vector<os::Job> jobs() const override { return run::machine_jobs(); }

  std::vector<std::string> names_;
  std::optional<int> expected_gpus_;
  std::optional<int> expected_nics_;
  std::optional<std::string> storage_;
  double patience_ = run::default_patience;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> make_topo() { return std::make_unique<Topo>(); }

}  // namespace gpupath::cli
