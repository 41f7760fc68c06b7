#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/output.hpp"
#include "import/files.hpp"
#include "judge/judge.hpp"
#include "live/measure/read.hpp"
#include "live/run/machine.hpp"
#include "trace/drive.hpp"
#include "trace/signals.hpp"
#include "trace/summary.hpp"

namespace gpupath::cli {
namespace {

/// What `explain` makes of all the processes' NCCL logs together. Empty if they hold nothing that it knows.
Report read_nccl_logs(const std::string& text) {
  try {
    return import::read_bytes(text, "the traced command");
  } catch (const Failure&) {
    return {};
  }
}

/// Adds what the trace is held against: the GPUs' routes, and the drives' rates.
void add_trace(Report& report, Trace trace) {
  constexpr double patience = 5;
  os::Worker worker;
  if (!trace.copies.empty() || !trace.series.empty()) {
    run::discover_machine(report, worker, patience);
    // Which is the command's own doing, if it runs on.
    for (Gpu& gpu : report.machine.gpus) gpu.busy = Unknown{Why::not_captured, "a trace does not ask"};
  }
  trace::name_gpus(trace, report.machine);
  trace::time_drives(trace, worker);
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  trace.host = report.machine.hostname.value_or(host.data());
  report.traces = {std::move(trace)};
}

class TraceCommand : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Run a program, and rank the seconds that its copies, reads and collectives lose";
    usage.examples = {
        "gpupath trace -- python train.py",
        "gpupath trace --delay 5min --duration 30s --format json --output $(hostname).json -- torchrun train.py"};
    usage.positionals("COMMAND", command_, "The program and its arguments; gpupath's own options come first");
    usage.ends_with_command = true;
    usage.option("--delay", "TIME", "Start tracing this long after the command has started",
                 [this](const auto& text) { options_.delay = parse_duration(text); });
    usage.option("--duration", "TIME", "Report after tracing for this long, and let the command run on",
                 [this](const auto& text) { options_.duration = parse_duration(text); });
    usage.flag("--no-cupti", options_.no_cupti,
               "Leave copies and idle GPUs out, for a profiler that is linked statically");
    output_.describe(usage);
  }

  Exit run() override {
    output_.spare(command_);
    const Run started = start_report("trace").run;
    const int status = trace::run_traced(command_, options_, [&](trace::Traced traced) {
      try {
        write_report(started, std::move(traced));
      } catch (const std::exception& error) {
        // The exit status stays the command's.
        std::fputs(fmt::format("gpupath: {}\n", printable(error.what())).c_str(), stderr);
      }
    });
    return static_cast<Exit>(trace::end_as(status));
  }

  void write_report(const Run& started, trace::Traced traced) const {
    std::signal(SIGPIPE, SIG_IGN);
    Report report = read_nccl_logs(traced.nccl_log);
    report.run = started;
    report.storage = trace::storage_of(traced, command_, measure::cufile_at_a_glance());
    add_trace(report, std::move(traced.trace));
    judge::judge(report);
    output_.write(report);
  }

  std::vector<os::Job> jobs() const override {
    auto all = run::machine_jobs();
    all.insert(all.end(), {trace::witness_job(), trace::drive_job()});
    return all;
  }

  std::vector<std::string> command_;
  trace::Options options_;
  Output output_{STDERR_FILENO};
};

}  // namespace

std::unique_ptr<Command> make_trace() { return std::make_unique<TraceCommand>(); }

}  // namespace gpupath::cli
