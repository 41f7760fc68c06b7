#include <fmt/core.h>

#include <filesystem>

#include "base/text.hpp"
#include "base/units.hpp"
#include "checkpoint/checkpoint.hpp"
#include "cli/output.hpp"
#include "cli/probe_options.hpp"
#include "gpupath/file.hpp"
#include "io/settings.hpp"
#include "judge/judge.hpp"
#include "live/run/gpu_list.hpp"
#include "live/run/storage.hpp"

namespace gpupath::cli {
namespace {

class Read : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Read a file into a GPU, and account for every request's path";
    usage.examples = {"gpupath read model.bin", "gpupath read models/gpt2", "gpupath read model.bin --compare",
                      "gpupath read /data/shard0 --cold --require-gds"};
    usage.positional("FILE", request_.path, "A regular file, or a model's folder of safetensors");
    usage.option("--to", "gpuN|host", "Where to put the bytes (default: the first GPU)", [this](const auto& text) {
      to_host_ = lower(text) == host_endpoint;
      if (!to_host_) gpus_.names = run::parse_gpu_list(text);
    });
    usage.option("--offset", "SIZE", "Start there", [this](const auto& text) { request_.offset = parse_size(text); });
    usage.option("--size", "SIZE", "Read no more", [this](const auto& text) { request_.size = parse_size(text); });
    usage.option("--repeat", "N", "Read N times, and give the median (default: 1; 3 with --compare)",
                 [this](const auto& text) { repeat_ = static_cast<unsigned>(parse_integer(text, 1, 100'000)); });
    usage.flag("--cold", request_.cold, "Drop the file from the page cache before each pass");
    usage.flag("--compare", request_.options.compare, "Try mmap, buffered, direct and cuFile, cold and warm");
    usage.flag("--require-gds", request_.options.require_gds,
               "Exit with 1 if a request was not direct, and 2 if that cannot be told");
    describe_settings(usage);
    gpus_.describe(usage);
    output_.describe(usage);
  }

  void describe_settings(Usage& usage) {
    usage.option("--compat-mode", "auto|on|off", "on: never cuFile; off: always cuFile (default: auto)",
                 [this](const auto& text) {
                   mode_ = io::parse_compat_mode(text);
                   if (!mode_) throw Failure(Exit::usage, fmt::format("'{}' is not auto, on or off", text));
                 });
    usage.option("--task-size", "SIZE", "The size of a request (default: 4M)", [this](const auto& text) {
      task_size_ = parse_size(text);
      if (task_size_ == 0U) throw Failure(Exit::usage, "a request has at least 1 byte");
    });
    usage.option("--gds-threshold", "SIZE", "A smaller read goes by POSIX (default: 16K)",
                 [this](const auto& text) { threshold_ = parse_size(text); });
    usage.option("--threads", "N", "Requests at once (default: to suit the machine)", [this](const auto& text) {
      threads_ = static_cast<unsigned>(parse_integer(text, 1, io::most_threads));
    });
  }

  /// Options outrank the KVIKIO_* variables.
  void settle_options() {
    ReadOptions& options = request_.options;
    // The median of three leaves out each method's set-up, which is half a second for cuFile.
    request_.repeat = repeat_.value_or(options.compare ? 3 : 1);
    try {
      const Settings usual = Settings::from_environment();
      options.compat_mode = io::name_of(mode_.value_or(usual.compat_mode));
      options.task_size = task_size_.value_or(usual.task_size);
      options.gds_threshold = threshold_.value_or(usual.gds_threshold);
      options.threads = threads_.value_or(usual.threads);
    } catch (const Error& error) {
      throw Failure(Exit::usage, error.what());
    }
    if (options.compare && (mode_ || request_.cold || options.require_gds)) {
      throw Failure(Exit::usage, "--compare tries every way, so it takes no --compat-mode, --cold or --require-gds");
    }
    if (gpus_.names.size() > 1) throw Failure(Exit::usage, "a file is read into one GPU");
  }

  Exit run() override {
    output_.spare({request_.path});
    settle_options();
    Report report = start_report("read");
    report.storage = Storage{.options = request_.options};
    os::Worker worker(run::with_storage_settings({}));
    if (run::find_volume(report, worker, request_.path, gpus_.patience)) read(report, worker);
    judge::judge(report);
    return output_.write(report);
  }

  void read(Report& report, os::Worker& worker) {
    const std::vector<std::string> files = files_to_read();
    output_.spare(files);
    const Progress progress;
    progress.show("looking at the machine", 0);
    if (!to_host_) {
      const auto idle = gpus_.prepare(report, worker);
      if (idle.empty()) {
        const auto& driver = report.machine.driver;
        const std::string cause = driver.known() ? "" : " (" + driver.unknown().detail + ')';
        report.storage->not_measured.push_back({"the read", "no GPU can be used" + cause + "; `--to host` needs none"});
        return;
      }
      report.run.gpus = {{idle.front()}};
      run::narrow_to(report, *report.run.gpus);
      request_.to = gpu_endpoint(idle.front());
    }
    for (std::size_t i = 0; i < files.size(); ++i) {
      request_.path = files[i];
      run::read_file(report, worker, request_, gpus_.patience, [&](std::string_view activity, double done) {
        progress.show(activity, (static_cast<double>(i) + done) / static_cast<double>(files.size()));
      });
    }
  }

  /// A folder's shards are checked against their headers first.
  std::vector<std::string> files_to_read() const {
    if (std::error_code ignored; !std::filesystem::is_directory(request_.path, ignored)) return {request_.path};
    if (request_.offset != 0 || request_.size)
      throw Failure(Exit::usage, "--offset and --size take a file, not a folder");
    std::vector<std::string> files;
    try {
      const checkpoint::Checkpoint model({request_.path}, {});
      for (const auto& shard : model.shards()) files.push_back(shard.path);
    } catch (const checkpoint::Malformed& error) {
      throw Failure(Exit::bad_input, error.what());
    } catch (const Error& error) {
      throw Failure(Exit::bad_input, error.what());
    }
    return files;
  }

  std::vector<os::Job> jobs() const override { return run::storage_jobs(); }

  measure::ReadRequest request_;
  bool to_host_ = false;
  std::optional<CompatMode> mode_;
  std::optional<std::uint64_t> task_size_;
  std::optional<std::uint64_t> threshold_;
  std::optional<unsigned> threads_;
  std::optional<unsigned> repeat_;
  GpuOptions gpus_;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> make_read() { return std::make_unique<Read>(); }

}  // namespace gpupath::cli
