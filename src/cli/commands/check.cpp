#include "base/units.hpp"
#include "cli/baseline_option.hpp"
#include "cli/output.hpp"
#include "cli/probe_options.hpp"
#include "judge/judge.hpp"
#include "live/run/allreduce.hpp"
#include "live/run/soak.hpp"
#include "live/run/storage.hpp"

namespace gpupath::cli {
namespace {

class Check : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Discover, measure and judge every path of this machine";
    usage.examples = {"gpupath check --expect-gpus 8", "gpupath check --format json --output 'reports/%h.json'"};
    describe_expected_gpus(usage, expected_gpus_);
    describe_expected_nics(usage, expected_nics_);
    usage.option("--storage", "PATH", "Read this file, or an unnamed one in this folder, cold (default: .)",
                 [this](const auto& text) { storage_ = text; });
    usage.flag("--no-storage", no_storage_, "Leave storage out");
    baseline_.describe(usage);
    usage.option("--soak", "TIME", "Then keep every path loaded for this long, and judge what changed",
                 [this](const auto& text) { soak_seconds_ = parse_duration(text); });
    probes_.describe(usage);
    output_.describe_node_name(usage);
    output_.describe(usage);
  }

  Exit run() override {
    output_.spare({storage_});
    baseline_.read(output_);
    Report report = start_report("check");
    report.run.expect_gpus = expected_gpus_;
    report.run.expect_nics = expected_nics_;
    os::Worker worker(run::with_storage_settings(run::worker_settings()));
    if (!storage_.empty()) report.run.storage_named = true;
    probes_.gpus.discover(report, worker);
    run::HealthWatch health(report, worker, probes_.gpus.patience);
    const auto gpus = probes_.gpus.choose(report, worker);
    probes_.measure(report, worker, gpus);
    run::short_allreduce(report, worker, gpus, probes_.gpus.patience);
    if (!no_storage_) run::check_storage(report, worker, gpus, storage_, probes_.gpus.patience);
    if (soak_seconds_) {
      const Progress progress;
      run::soak(report, worker, health, gpus, {*soak_seconds_, probes_.settings.transfer_bytes, probes_.gpus.patience},
                [&](std::string_view activity, double done) { progress.show(activity, done); });
    }
    health.read_again();
    baseline_.apply(report);
    judge::judge(report);
    return output_.write(report);
  }

  std::vector<os::Job> jobs() const override { return {run::soak_job()}; }

  std::optional<int> expected_gpus_;
  std::optional<int> expected_nics_;
  std::optional<double> soak_seconds_;
  std::string storage_;
  bool no_storage_ = false;
  BaselineOption baseline_;
  ProbeOptions probes_;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> make_check() { return std::make_unique<Check>(); }

}  // namespace gpupath::cli
