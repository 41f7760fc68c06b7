// Whether a collective gives the right results, as fast as its system should.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/units.hpp"
#include "judge/analysis/analysis.hpp"
#include "judge/losses/losses.hpp"
#include "judge/rules/pair_tests.hpp"
#include "judge/rules/rules.hpp"
#include "judge/rules/words.hpp"

namespace gpupath::judge {
namespace {

using Standing = Plateau::Standing;

Findings own_sums(const Report& report) {
  const auto is_wrong = [](const Measurement& m) {
    return is_collective(m.kind) && m.source == own_source && m.verified.is(false);
  };
  const auto first = std::ranges::find_if(report.measurements, is_wrong);
  if (first == report.measurements.end()) return {};
  const bool on_host = first->from == host_endpoint;
  return {{.severity = Severity::fault,
           .subjects = on_host ? std::vector<std::string>{host_endpoint}
                               : gpu_endpoints(report.run.gpus.value_or(std::vector<int>{})),
           .evidence = fmt::format("{} wrong in {} of the {}s, first in the {} one of {}: {}.",
                                   first->collective ? "Results are" : "Sums are",
                                   std::ranges::count_if(report.measurements, is_wrong),
                                   first->collective ? "run" : "all-reduce", first->method,
                                   format_size(first->bytes.value_or(0)), first->damage.value_or("no detail was kept")),
           .cost = "training on these ranks computes wrong gradients without an error",
           .fix = on_host ? "take the machines out of service, and test their memory and network"
                          : "run gpupath p2p to find the path that spoils data, and meanwhile set NCCL_P2P_DISABLE=1",
           .who = hardware_owner(report.machine)}};
}

Findings foreign_sums(const Report& report) {
  const auto is_wrong = [](const Measurement& m) {
    return is_collective(m.kind) && m.source != own_source && m.verified.is(false);
  };
  const auto wrong = std::ranges::find_if(report.measurements, is_wrong);
  const bool failed = report.collective && std::ranges::any_of(report.collective->sweeps, &Sweep::failed_check);
  if (wrong == report.measurements.end() && !failed) return {};
  return {{.severity = Severity::fault,
           .evidence = wrong == report.measurements.end()
                           ? "nccl-tests' check of the results says FAILED."
                           : fmt::format("The {} {} of {} gives wrong {}: {}.", wrong->method,
                                         words_for(wrong->collective.value_or(Operation::all_reduce)),
                                         format_size(wrong->bytes.value_or(0)), wrong->collective ? "results" : "sums",
                                         wrong->damage.value_or("some elements differ")),
           .cost = "training computes wrong gradients without an error",
           .fix = "check the likely causes in this order: peer access that damages data (gpupath p2p; try "
                  "NCCL_P2P_DISABLE=1), "
                  "an IOMMU that translates, a forced NCCL_PROTO=LL128, failing memory (nvidia-smi -q -d ECC)",
           .who = hardware_owner(report.machine)}};
}

bool shares_a_gpu(const Report& report) {
  return std::ranges::any_of(report.run.gpus.value_or(std::vector<int>{}), [&](int index) {
    const Gpu* gpu = find_gpu(report.machine, index);
    return gpu != nullptr && gpu->busy.is(true);
  });
}

/// Of each of gpupath's own algorithms, only the largest size is judged.
Findings own_speed(const Report& report, Kind kind) {
  std::map<std::string, const Measurement*> largest;
  for (const auto& m : report.measurements) {
    if (m.kind != kind || m.source != own_source || !m.expected.known() || m.nodes > 1) continue;
    const Measurement*& so_far = largest[m.method];
    if (so_far == nullptr || *m.bytes >= *so_far->bytes) so_far = &m;
  }
  Findings findings;
  for (const auto& [name, m] : largest) {
    // Small sizes show the cost of a launch, and ranks that share a GPU show no link.
    if (m->loopback || *m->bytes < 32 * MiB || !headline(*m) || shares_a_gpu(report)) continue;
    const double share = *headline(*m) / m->expected->low;
    if (share >= 0.75) continue;
    findings.push_back(
        {.severity = name == method::nccl && m->expected->hop == Hop::nvlink ? Severity::fault : Severity::warn,
         .evidence = fmt::format("The {} {} of {} runs at {}, where {} should give {} to {}.", name,
                                 words_for(m->collective.value_or(Operation::all_reduce)), format_size(*m->bytes),
                                 format_rate(*headline(*m)), m->expected->limited_by, format_rate(m->expected->low),
                                 format_rate(m->expected->high)),
         .cost = fmt::format("it takes at least {} times as long as it should", format_number(1 / share))});
  }
  return findings;
}

/// All-reduce has findings of its own.
enum class Which { all_reduce, others, all };

/// Puts one question to each nccl-tests run whose standing is among `standings`.
Findings each_sweep(const Report& report, Which which, std::initializer_list<Standing> standings, const auto& ask) {
  Findings findings;
  const auto& plateaus = report.analysis.plateaus;
  const auto is_all_reduce = [](const Plateau& plateau) { return plateau.sweep.collective == "all_reduce"; };
  for (const Plateau& plateau : plateaus) {
    // A file often holds other collectives after its all-reduce, and those that cannot be judged leave nothing open.
    const bool aside = which == Which::all ? !is_all_reduce(plateau) && std::ranges::any_of(plateaus, is_all_reduce)
                                           : is_all_reduce(plateau) != (which == Which::all_reduce);
    if (aside || std::ranges::count(standings, plateau.standing) == 0) continue;
    std::optional<Finding> finding = ask(plateau.sweep, plateau);
    if (!finding) continue;
    if (plateaus.size() > 1)
      finding->evidence = fmt::format("In {}{}: {}", plateau.sweep.name,
                                      is_all_reduce(plateau) ? "" : ", " + plateau.sweep.collective, finding->evidence);
    findings.push_back(std::move(*finding));
  }
  return findings;
}

/// The same for the shape of each valid run, which shows without knowing the system.
Findings each_shape(const Report& report, Which which, std::optional<Finding> (*ask)(const Rows&)) {
  using enum Plateau::Standing;
  return each_sweep(report, which, {too_short, system_unknown, network_unknown, as_expected, below_best, slow},
                    [&](const Sweep& sweep, const Plateau&) { return ask(rows_of(report, sweep)); });
}

double bus_rate(const Measurement* row) { return row->bus_bytes_per_second.value_or(0); }
double time_of(const Measurement* row) { return row->seconds.median.value_or(0); }
std::string size_of(const Measurement* row) { return format_size(row->bytes.value_or(0)); }

std::optional<Finding> collapse(const Rows& rows) {
  if (rows.size() < 4) return std::nullopt;
  const Measurement* peak = std::ranges::max(rows, {}, bus_rate);
  if (std::max(bus_rate(rows.back()), bus_rate(rows[rows.size() - 2])) * 2 >= bus_rate(peak)) return std::nullopt;
  return Finding{
      .severity = Severity::warn,
      .evidence = fmt::format("Bus bandwidth reaches {} at {}, and falls to {} at {}.", format_rate(bus_rate(peak)),
                              size_of(peak), format_rate(bus_rate(rows.back())), size_of(rows.back())),
      .cost = "large messages move at under half of what the same system has shown",
      .fix =
          "check the likely causes in this order: congestion or packet loss on the network (PFC and ECN on "
          "RoCE), a slow path that only the Simple protocol takes, another job",
      .who = Who::administrator};
}

/// A size that takes far longer than a larger one. The first row may include setting up, and small ones are noisy.
std::optional<Finding> dip(const Rows& rows) {
  const Measurement* quickest = nullptr;
  const Measurement* slow = nullptr;
  const Measurement* against = nullptr;
  double worst = 2;
  for (std::size_t i = rows.size() - 1; i > 0 && rows[i]->bytes.value_or(0) >= 16 * KiB; --i) {
    if (quickest != nullptr && time_of(rows[i]) >= worst * time_of(quickest) && time_of(quickest) > 0 &&
        rows[i]->bytes.value_or(0) < quickest->bytes.value_or(0)) {
      worst = time_of(rows[i]) / time_of(quickest);
      slow = rows[i];
      against = quickest;
    }
    if (quickest == nullptr || time_of(rows[i]) < time_of(quickest)) quickest = rows[i];
  }
  if (slow == nullptr) return std::nullopt;
  return Finding{
      .severity = Severity::warn,
      .evidence =
          fmt::format("{} takes {}, but the larger {} only {}. Healthy systems have such dips too.", size_of(slow),
                      format_time(time_of(slow)), size_of(against), format_time(time_of(against))),
      .cost = fmt::format("messages near that size take at least {} times as long as they need", format_number(worst))};
}

Finding open_question(std::string evidence, std::string fix) {
  return {.evidence = std::move(evidence),
          .cost = "its speed is not judged",
          .fix = std::move(fix),
          .leaves_unanswered = true};
}

Finding why_invalid(const Sweep& sweep) {
  const auto invalid = [](std::string evidence, std::string fix) {
    return open_question(std::move(evidence), std::move(fix));
  };
  if (sweep.jobs > 1) {
    return invalid(
        fmt::format(
            "{} processes each call themselves rank 0, so these are unrelated jobs, and nothing passed between them.",
            sweep.jobs),
        "build nccl-tests with MPI=1, against the MPI whose launcher starts it");
  }
  if (sweep.error)
    return invalid("The run failed: " + *sweep.error, "run it with NCCL_DEBUG=INFO, and start from the first warning");
  if (!sweep.operation())
    return invalid("This is " + sweep.collective + ", which gpupath does not judge.", "run all_reduce_perf");
  if (sweep.ranks.is(1))
    return invalid("The run has one rank, so it measures no link.", "give it -g N, or start one process for each GPU");
  if (sweep.one_gpu)
    return invalid("All the ranks share one GPU, so the run measures no link.", "give each rank a GPU of its own");
  return invalid("The run has no results; it may hang before its first.",
                 "run it with NCCL_DEBUG=INFO, and try NCCL_P2P_DISABLE=1");
}

std::string against_usual(const Plateau& plateau) {
  return fmt::format("Bus bandwidth levels off at {}, where {} should give {} to {}.", format_rate(plateau.rate),
                     plateau.usual.limited_by, format_rate(plateau.usual.low), format_rate(plateau.usual.high));
}

Finding slow_plateau(const Sweep& sweep, const Plateau& plateau) {
  // PCIe hosts vary too much for any figure to prove a fault, and so do sends between nodes.
  const Operation operation = sweep.operation().value_or(Operation::all_reduce);
  const bool varies = plateau.over_pcie || (plateau.spans_nodes && operation == Operation::sendrecv);
  const bool firm = !varies && !plateau.guessed_nodes && plateau.rate < 0.7 * plateau.floor;
  return {.severity = firm ? Severity::fault : Severity::warn,
          .evidence = against_usual(plateau) +
                      (plateau.guessed_nodes ? " The log does not say how many nodes there are (--nodes)." : ""),
          .cost = fmt::format("each {} takes at least {} times as long as it should", words_for(operation),
                              format_number(plateau.floor / std::max(plateau.rate, 1.0))),
          .fix = plateau.spans_nodes
                     ? "run it with NCCL_DEBUG=INFO and give gpupath that log; the likely causes in order: TCP in "
                       "place of RDMA, no GPUDirect RDMA, NICs that are down or unused, ACS or an IOMMU, congestion"
                     : "run gpupath check there; the likely causes in order: peer access that is off "
                       "(NCCL_P2P_DISABLE, a VM), links that are down or narrow, ACS or an IOMMU, another job",
          .who = Who::administrator};
}

}  // namespace

Findings allreduce_corrupt(const Report& report) { return own_sums(report) + foreign_sums(report); }

Findings allreduce_slow(const Report& report) {
  return own_speed(report, Kind::allreduce) + each_shape(report, Which::all_reduce, collapse) +
         each_sweep(report, Which::all_reduce, {Standing::slow}, slow_plateau) + pairs_slow_alike(report, true) +
         findings_of_losses(report, Loss::Kind::all_reduce);
}

Findings allreduce_dip(const Report& report) { return each_shape(report, Which::all_reduce, dip); }

Findings collective_slow(const Report& report) {
  return own_speed(report, Kind::collective) + each_shape(report, Which::others, collapse) +
         each_sweep(report, Which::others, {Standing::slow}, slow_plateau) + pairs_slow_alike(report, false) +
         findings_of_losses(report, Loss::Kind::collective);
}

Findings collective_dip(const Report& report) { return each_shape(report, Which::others, dip); }

Findings allreduce_below_best(const Report& report) {
  return each_sweep(report, Which::all_reduce, {Standing::below_best}, [](const Sweep&, const Plateau& plateau) {
    return Finding{.severity = Severity::info,
                   .evidence = against_usual(plateau) +
                               " It is normal for a plain ring, or for the slowest board that has this GPU."};
  });
}

Findings allreduce_not_judged(const Report& report) {
  using enum Plateau::Standing;
  return each_sweep(
      report, Which::all, {too_short, system_unknown, network_unknown},
      [&](const Sweep& sweep, const Plateau& plateau) -> std::optional<Finding> {
        // Its own peak shows that it is slow.
        if (sweep.operation() != Operation::all_reduce && collapse(rows_of(report, sweep))) return std::nullopt;
        if (plateau.standing == too_short) {
          return open_question(
              fmt::format("The sweep stops at {}, before the rate is seen to level off.",
                          format_size(*rows_of(report, sweep).back()->bytes)),
              sweep.name.empty() ? "run it with --size 32M:4G" : "run " + sweep.collective + "_perf -b 8 -e 8G -f 2");
        }
        if (plateau.standing == system_unknown) {
          return open_question("The log does not name a known GPU model, or does not show all of its ranks.",
                               "give the rank lines too, or --gpu-model (and --network, across nodes)");
        }
        return open_question(
            fmt::format("Bus bandwidth levels off at {}, which is what a network of about {} ({} Gb/s) a node gives. "
                        "The log does not say what the network is.",
                        format_rate(plateau.rate), format_rate(plateau.network), format_number(plateau.network * 8e-9)),
            sweep.name.empty()
                ? "save the report, and give the total rate of a node's NICs: gpupath explain REPORT --network 400Gb/s"
                : "give the total rate of a node's NICs, one way, as in --network 400Gb/s");
      });
}

Findings run_invalid(const Report& report) {
  return each_sweep(report, Which::all, {Standing::invalid},
                    [](const Sweep& sweep, const Plateau&) { return why_invalid(sweep); });
}

}  // namespace gpupath::judge
