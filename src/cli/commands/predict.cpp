#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/output.hpp"
#include "cli/system_options.hpp"
#include "judge/predict/nccl.hpp"
#include "judge/predict/place.hpp"
#include "judge/predict/textbook.hpp"

namespace gpupath::cli {
namespace {

[[noreturn]] void refuse(const std::string& message) { throw Failure(Exit::usage, message); }

/// "7B", "350M", "1.5e9"
std::uint64_t parse_count(const std::string& text) {
  constexpr std::array<std::pair<char, double>, 5> units{{{'k', 1e3}, {'m', 1e6}, {'b', 1e9}, {'g', 1e9}, {'t', 1e12}}};
  std::string digits = lower(trim(text));
  double factor = 1;
  for (const auto& [letter, value] : units) {
    if (factor == 1 && digits.ends_with(letter)) factor = value;
  }
  if (factor > 1) digits.pop_back();
  const double count = to_number<double>(trim(digits)).value_or(0) * factor;
  if (!(count >= 1 && count <= 1e15)) refuse(fmt::format("'{}' is not a count such as 7B or 350M", text));
  return static_cast<std::uint64_t>(std::llround(count));
}

class Predict : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Predict a collective's time and traffic, without running it";
    usage.examples = {
        "gpupath predict --size 1GB --ranks 5 --link 1GB/s --steps",
        "gpupath predict --parameters 7B --type bf16 --ranks 16 --gpu-model H100 --nodes 2 --network 3200Gb/s",
        "gpupath predict --size 1M:1G --from report.json",
        "gpupath predict --collective alltoall --size 1G --ranks 8 --gpu-model H100"};
    const auto operations = names(Operation{});
    usage.choice("--collective", {operations.begin(), operations.end()}, "As nccl-tests names it (default: all_reduce)",
                 [this](const auto& text) { operation_ = *from_name<Operation>(text); });
    usage.option("--size", "SIZE", "Each rank's whole buffer, or a sweep MIN:MAX",
                 [this](const auto& text) { sizes_ = parse_sizes(text); });
    usage.option("--parameters", "COUNT", "In place of --size: so many elements, as in 7B",
                 [this](const auto& text) { parameters_ = parse_count(text); });
    usage.choice("--type", {"f32", "f16", "bf16"}, "The elements (default: f32)",
                 [this](const auto& text) { element_bytes_ = text == "f32" ? 4 : 2; });
    usage.option("--ranks", "N", "On all nodes together (default for a machine: all its GPUs)",
                 [this](const auto& text) { ranks_ = static_cast<int>(parse_integer(text, 1, 1'000'000)); });
    usage.option("--link", "RATE", "The textbook: every rank has one link of this rate",
                 [this](const auto& text) { link_ = parse_rate(text); });
    system_.describe(usage);
    machine_.describe(usage);
    usage.flag("--steps", steps_, "Show the schedules, for up to 64 ranks");
    output_.describe(usage);
  }

  Exit run() override {
    output_.spare(machine_.paths);
    if (sizes_.empty() != parameters_.has_value()) refuse("give one of --size and --parameters");
    if (parameters_) sizes_.assign(1, *parameters_ * element_bytes_);
    if (link_ && (system_.gpu_model || system_.nodes || system_.network || !machine_.paths.empty())) {
      refuse("--link describes the whole system, so it does not go with --gpu-model, --nodes, --network or --from");
    }
    if (operation_ != Operation::all_reduce && (link_ || steps_)) refuse("--link and --steps are for all-reduce only");
    Report report = start_report("predict");
    const bool described = link_ || (system_.gpu_model && machine_.paths.empty());
    if (described && ranks_ == 0) refuse("--ranks is required with --link or --gpu-model");
    system_.apply(report);
    auto system = link_ ? predict::System{.ranks = ranks_} : described ? system_of_model() : system_of_machine(report);
    system.operation = operation_;
    if (steps_ && system.ranks > 64) refuse("--steps shows a schedule for up to 64 ranks");
    for (const std::uint64_t bytes : sizes_) add_predictions(report, system, bytes);
    report.verdict = Verdict::pass;
    return output_.write(report);
  }

  void add_predictions(Report& report, const predict::System& system, std::uint64_t bytes) const {
    const std::uint64_t unit = bytes % element_bytes_ == 0 ? element_bytes_ : 1;
    const schedule::Payload payload{bytes / unit, unit};
    for (const auto algorithm : {schedule::Algorithm::parameter_server, schedule::Algorithm::ring}) {
      if (operation_ != Operation::all_reduce) break;
      auto& made = report.predictions.emplace_back(link_ ? predict::price_on_links(algorithm, ranks_, payload, *link_)
                                                         : predict::price_on_system(algorithm, system, payload));
      if (steps_ && bytes == sizes_.back()) made.steps = predict::steps_of(algorithm, system.ranks);
    }
    if (!link_) report.predictions.push_back(predict::estimate_nccl(system, bytes).prediction);
  }

  /// As many as were given, or else as few as hold the ranks.
  int count_nodes(int ranks, int usual_per_node, int most_per_node, bool needs_network) const {
    const int nodes =
        system_.nodes.value_or(ranks > most_per_node || system_.network ? (ranks - 1) / usual_per_node + 1 : 1);
    if (nodes > ranks)
      refuse(fmt::format("--nodes: {} nodes need at least as many ranks, and there are {}", nodes, ranks));
    if ((ranks - 1) / nodes >= most_per_node) {
      refuse(fmt::format("--nodes: a node has up to {} of these GPUs, so {} ranks need more than {}", most_per_node,
                         ranks, nodes));
    }
    if (nodes > 1 && needs_network && !system_.network) {
      refuse(fmt::format("{} ranks take {} nodes here, so give the rate of a node's NICs, as in --network 400Gb/s",
                         ranks, nodes));
    }
    return nodes;
  }

  predict::System system_of_model() const {
    const predict::GpuModel& model = predict::require_model(*system_.gpu_model);
    const bool in_domain = ranks_ <= model.nvlink_domain;
    const int most = in_domain ? model.nvlink_domain : model.is_module() ? model.gpus_per_node : 16;
    return predict::system_of_model(model, ranks_, count_nodes(ranks_, model.gpus_per_node, most, !in_domain),
                                    system_.network);
  }

  predict::System system_of_machine(Report& report) const {
    auto gpus = machine_.load(report);
    const int count = static_cast<int>(gpus.size());
    const int ranks = ranks_ > 0 ? ranks_ : count * system_.nodes.value_or(1);
    if (ranks == 1 && ranks_ == 0) {
      fmt::print(stderr, "gpupath: one GPU exchanges nothing; --gpu-model with --ranks describes a larger system\n");
    }
    const int nodes = count_nodes(ranks, count, count, true);
    gpus.resize((ranks - 1) / nodes + 1);
    predict::System system = predict::system_of_gpus(report, gpus, true);
    system.ranks = ranks;
    system.nodes = nodes;
    system.network = system_.network;
    return system;
  }

  std::vector<os::Job> jobs() const override { return run::machine_jobs(); }

  std::vector<std::uint64_t> sizes_;
  std::optional<std::uint64_t> parameters_;
  std::uint64_t element_bytes_ = 4;
  int ranks_ = 0;
  Operation operation_ = Operation::all_reduce;
  std::optional<double> link_;
  bool steps_ = false;
  SystemOptions system_;
  MachineOptions machine_;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> make_predict() { return std::make_unique<Predict>(); }

}  // namespace gpupath::cli
