// Is this nccl-tests result normal for this system?

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "judge/analysis/analysis.hpp"
#include "judge/analysis/cards.hpp"
#include "judge/predict/nccl.hpp"
#include "judge/predict/place.hpp"

namespace gpupath::judge {
namespace {

/// What a run is compared with.
struct Setup {
  predict::System usual;
  predict::System slowest;  ///< that a healthy system of this description could be
  bool guessed_nodes = false;
  bool forced_ring = false;
};

bool is_sound(const Measurement& row) { return headline(row) && row.bytes.value_or(0) > 0; }

/// gpupath's own run of NCCL across nodes is the sweep with no name.
bool belongs_to(const Measurement& m, const Sweep& sweep) {
  if (!is_collective(m.kind)) return false;
  if (!sweep.name.empty()) return m.test == sweep.name;
  return m.source == own_source && m.method == method::nccl && m.nodes > 1 && !m.loopback;
}

bool knows_every_link(const predict::System& system) { return system.nodes == 1 || system.network; }

std::optional<Setup> setup_of(const Report& report, const Sweep& sweep) {
  const Collective told = report.collective.value_or(Collective{});
  const Machine& machine = report.machine;
  const std::string fallback = machine.gpus.empty() ? "" : machine.gpus[0].name.value_or("");
  const predict::GpuModel* model = predict::find_model(told.gpu_model.value_or(sweep.gpu_model.value_or(fallback)));
  const Operation operation = sweep.operation().value_or(Operation::all_reduce);
  // The rows of these do not show the number of ranks, and whole nodes are usual.
  const bool guessed_ranks = !sweep.ranks.known() && bus_factor_of(operation, 4) == 1 && model != nullptr && told.nodes;
  const int ranks = guessed_ranks ? model->gpus_per_node * std::min(*told.nodes, 1 << 17) : sweep.ranks.value_or(0);
  if (ranks < 2) return std::nullopt;
  std::optional<int> known_nodes = sweep.nodes.known() ? *sweep.nodes : told.nodes;
  if (!known_nodes && told.log && told.log->ranks == ranks) known_nodes = told.log->nodes;
  if (!known_nodes && sweep.ranks_cut && !told.network_bytes_per_second) return std::nullopt;
  const int per_node = model != nullptr ? model->gpus_per_node : std::max<int>(1, std::ssize(machine.gpus));
  const auto network = told.network_bytes_per_second;
  const int nodes = std::clamp(known_nodes.value_or(std::max((ranks - 1) / per_node + 1, network ? 2 : 1)), 1, ranks);

  Setup setup{.guessed_nodes = guessed_ranks || (!known_nodes && ranks <= per_node)};
  const std::string* algorithm = told.log ? find_setting(told.log->settings, "NCCL_ALGO") : nullptr;
  setup.forced_ring = algorithm != nullptr && lower(*algorithm) == "ring";
  if (model != nullptr) {
    setup.usual = predict::system_of_model(*model, ranks, nodes, network);
    setup.slowest = predict::slowest_of_model(*model, ranks, nodes, network);
  }
  setup.usual.operation = setup.slowest.operation = operation;
  // The machine's own topology is better than its model's, if the job has all its GPUs.
  const auto has_link = [](const Pair& pair) { return pair.link.known(); };
  if (ranks / nodes != std::ssize(machine.gpus) || machine.pairs.empty() ||
      !std::ranges::all_of(machine.pairs, has_link) || (nodes > 1 && setup.usual.nodes == 1 && model != nullptr)) {
    return model != nullptr ? std::optional(setup) : std::nullopt;
  }
  std::vector<int> indices;
  for (const auto& gpu : machine.gpus) indices.push_back(gpu.index);
  predict::System system = predict::system_of_gpus(report, indices, true);
  system.ranks = ranks;
  system.nodes = nodes;
  system.operation = operation;
  system.network = model != nullptr ? setup.usual.network : network;
  setup.usual = setup.slowest = system;
  return setup;
}

bool has_stopped_rising(const Rows& rows) {
  const std::uint64_t largest = rows.back()->bytes.value_or(0);
  const auto half =
      std::find_if(rows.rbegin(), rows.rend(), [&](const auto* row) { return row->bytes.value_or(0) <= largest / 2; });
  return half != rows.rend() &&
         rows.back()->bytes_per_second.value_or(0) <= 1.06 * (*half)->bytes_per_second.value_or(0);
}

/// Whether larger sizes would show no more: the rate has stopped rising, or latency is a small part of the time.
bool reaches_plateau(const Rows& rows, const std::optional<Setup>& setup) {
  const std::uint64_t largest = rows.back()->bytes.value_or(0);
  if (largest < 32 * MiB) return false;
  // Sends can rest on a flat stretch, and then climb again.
  const bool may_climb =
      rows.back()->collective && (largest < 256 * MiB || rows.back()->collective == Operation::sendrecv);
  return (!may_climb && has_stopped_rising(rows)) || largest >= GiB ||
         (setup && largest >= 256 * MiB && predict::estimate_nccl(setup->usual, largest).transfer_part >= 0.85);
}

/// Among hundreds of ranks even a gibibyte is mostly latency, and a network that has lost most of its cards keeps up.
/// Such a run can prove slowness, but not health. Near 8 GiB, the GPUs may have no room for more.
bool hides_the_links(const Rows& rows, const Setup& setup) {
  const std::uint64_t largest = rows.back()->bytes.value_or(0);
  return setup.usual.nodes > 1 && largest < 7 * GiB && !has_stopped_rising(rows) &&
         predict::estimate_nccl(setup.usual, largest).transfer_part < 0.5;
}

/// Whether the run sent data over a link at all, by a collective that gpupath knows.
bool measures_links(const Sweep& sweep, const Rows& rows) {
  return sweep.jobs <= 1 && !sweep.error && sweep.operation() && !sweep.ranks.is(1) && !sweep.one_gpu && !rows.empty();
}

/// One slow row at the end is noise.
const Measurement& best_of_largest(const Rows& rows) {
  const Measurement* best = rows.back();
  for (const Measurement* row : rows) {
    if (*row->bytes >= *rows.back()->bytes / 4 &&
        row->bytes_per_second.value_or(0) > best->bytes_per_second.value_or(0))
      best = row;
  }
  return *best;
}

/// A ring's latency grows with the nodes, until among hundreds it would excuse any rate. NCCL takes a tree there.
double floor_of_a_tree(const Setup& setup, std::uint64_t bytes) {
  const predict::System& system = setup.slowest;
  if (system.nodes <= 2 || setup.forced_ring) return 0;
  const auto estimate = predict::estimate_nccl(system, bytes, predict::Choice::ring_or_tree);
  return expected_from(estimate.prediction).low * bus_factor_of(system.operation, system.ranks);
}

void hold_to_a_tree(Plateau& plateau, const Setup& setup, std::uint64_t bytes) {
  const double floor = floor_of_a_tree(setup, bytes);
  if (plateau.rate >= Plateau::far_below * floor) return;
  plateau.standing = Plateau::Standing::slow;
  plateau.floor = floor;
  plateau.ring_would_do = true;
}

Plateau plateau_at(const Measurement& row, const Setup& setup) {
  using enum Plateau::Standing;
  const double factor = bus_factor_of(setup.usual.operation, setup.usual.ranks);
  const double rate = row.bytes_per_second.value_or(0);
  Plateau plateau{.rate = rate * factor,
                  .usual = expected_from(predict::estimate_nccl(setup.usual, *row.bytes).prediction),
                  .spans_nodes = setup.slowest.nodes > 1,
                  .guessed_nodes = setup.guessed_nodes,
                  .over_pcie = !setup.slowest.over_nvlink && setup.slowest.ranks_per_node() > 1};
  plateau.usual.low *= factor;
  plateau.usual.high *= factor;
  // A run that reaches what its NVLinks allow is healthy whatever its network is.
  const bool bounded = knows_every_link(setup.usual) || (setup.usual.over_nvlink && setup.usual.ranks_per_node() > 1);
  if (bounded && plateau.rate >= plateau.usual.low) {
    plateau.standing = as_expected;
  } else if (!knows_every_link(setup.slowest)) {
    plateau.standing = network_unknown;
    const bool by_tree = setup.slowest.nodes == 2 && setup.slowest.operation == Operation::all_reduce;
    plateau.network =
        (by_tree ? rate : plateau.rate) / predict::Tuning{}.network_share / predict::network_gain(setup.slowest);
  } else {
    const auto ring = predict::estimate_nccl(setup.slowest, *row.bytes, predict::Choice::ring_only);
    plateau.floor = expected_from(ring.prediction).low * factor;
    plateau.standing = plateau.rate >= plateau.floor ? below_best : slow;
    if (plateau.standing == below_best) hold_to_a_tree(plateau, setup, *row.bytes);
  }
  return plateau;
}

Plateau examine_sweep(Report& report, const Sweep& sweep) {
  const Rows rows = rows_of(report, sweep);
  const bool valid = measures_links(sweep, rows);
  const auto setup = valid ? setup_of(report, sweep) : std::nullopt;
  for (auto& m : report.measurements) {
    if (!belongs_to(m, sweep)) continue;
    m.expected = Unknown{Why::not_captured, "the GPU model or the network's rate is not known"};
    if (setup && !m.ranks && m.collective) m.ranks = setup->usual.ranks;
    if (is_sound(m) && setup && knows_every_link(setup->usual))
      m.expected = expected_from(predict::estimate_nccl(setup->usual, *m.bytes).prediction);
  }
  if (!valid) return {Plateau::Standing::invalid};
  if (!reaches_plateau(rows, setup)) return {Plateau::Standing::too_short};
  if (!setup) return {Plateau::Standing::system_unknown};
  const Measurement& best = best_of_largest(rows);
  if (best.expected.known()) report.predictions.push_back(predict::estimate_nccl(setup->usual, *best.bytes).prediction);
  Plateau plateau = plateau_at(best, *setup);
  if (plateau.standing != Plateau::Standing::slow && hides_the_links(rows, *setup))
    return {Plateau::Standing::too_short};
  return plateau;
}

}  // namespace

Rows rows_of(const Report& report, const Sweep& sweep) {
  Rows rows;
  for (const auto& m : report.measurements) {
    if (belongs_to(m, sweep) && is_sound(m)) rows.push_back(&m);
  }
  std::ranges::stable_sort(rows, {}, [](const Measurement* row) { return *row->bytes; });
  return rows;
}

std::optional<BusRange> bus_range(const Report& report, Operation operation, int ranks, int nodes,
                                  std::uint64_t bytes) {
  constexpr int most_ranks = 1 << 20;
  if (ranks > most_ranks || bytes == 0) return std::nullopt;
  Report system{.machine = report.machine, .collective = report.collective.value_or(Collective{})};
  auto& network = system.collective->network_bytes_per_second;
  if (!network && nodes > 1 && !report.machine.gpus.empty()) {
    // Each rank is taken to have its GPU's share of the cards.
    double cards = 0;
    for (const RdmaPort* port : compute_ports(report.machine))
      cards += port->is_up() ? port->bytes_per_second.value_or(0) : 0;
    if (cards > 0) network = cards * std::min(1.0, 1.0 * ranks / nodes / gpus_built_in(report.machine));
  }
  const auto setup = setup_of(system, {.collective = std::string(name_of(operation)), .ranks = ranks, .nodes = nodes});
  if (!setup || !knows_every_link(setup->usual) || !knows_every_link(setup->slowest)) return std::nullopt;
  const Plateau plateau = plateau_at({.bytes = bytes}, *setup);
  return BusRange{plateau.usual, std::max(plateau.floor, Plateau::far_below * floor_of_a_tree(*setup, bytes))};
}

void set_sweep_ranges(Report& report) {
  auto sweeps = report.collective ? report.collective->sweeps : std::vector<Sweep>{};
  if (const Rows own = rows_of(report, Sweep{}); !own.empty())
    sweeps.push_back({.collective = std::string(name_of(own[0]->collective.value_or(Operation::all_reduce))),
                      .ranks = own[0]->ranks.value_or(0),
                      .nodes = *own[0]->nodes});
  for (const auto& sweep : sweeps) report.analysis.plateaus.emplace_back(examine_sweep(report, sweep)).sweep = sweep;
  if (!report.pair_tests) return;
  // After tests in pairs, the whole job's rate says something new only if it is slow although they were not.
  const bool explained = std::ranges::any_of(standings_of(*report.pair_tests), [](const PairStanding& standing) {
    return !standing.slow.empty() || standing.slow_alike();
  });
  std::erase_if(report.analysis.plateaus,
                [&](const Plateau& plateau) { return explained || plateau.standing != Plateau::Standing::slow; });
}

}  // namespace gpupath::judge
