#pragma once
// What is worked out from a report's facts before the rules read it. Each replaces what an earlier judging left.

#include "judge/predict/links.hpp"
#include "model/report.hpp"

namespace gpupath::judge {

/// The expected ranges of latencies and copies.
void set_link_ranges(Report& report);
/// Its part for copies that ran at once. `machine` has the links as they are taken to be built.
void set_crowd_ranges(Report& report, const Machine& machine);
/// The reads' ranges, the limiting hop and the winners.
void set_read_ranges(Report& report);
/// The ranges of `gpupath allreduce`, with the predictions for its largest size.
void set_allreduce_ranges(Report& report);
/// The ranges, predictions and plateaus of nccl-tests' runs.
void set_sweep_ranges(Report& report);

/// The bus bandwidth of one collective on the report's kind of machine.
struct BusRange {
  Expected usual;
  double floor;  ///< of a plain ring on the slowest healthy system of that kind, or far below a tree's if that is more
};
/// None if the GPU's model, or the network's rate, is not known.
std::optional<BusRange> bus_range(const Report& report, Operation operation, int ranks, int nodes, std::uint64_t bytes);

std::optional<LatencyDomains> latency_domains(const Report& report);
std::vector<Standout> standouts(const Report& report);
/// Takes their status from the findings, so it comes after the rules.
std::vector<Path> paths(const Report& report);

/// What the verdict does not vouch for.
std::vector<NotChecked> not_checked(const Report& report);
std::vector<NotChecked> not_checked_in(const Fleet& fleet);

/// A VM's switches may be real or made up, so one counts only where the GPU's measured rate fits its uplink.
std::optional<predict::PcieShape> uplink_that_fits(const Report& report, const Gpu& gpu);

/// Whether it was not served by the page cache.
bool comes_from_drive(const Measurement& read);

using Rows = std::vector<const Measurement*>;

/// A sweep's sound measurements, by rising size.
Rows rows_of(const Report& report, const Sweep& sweep);

/// A prediction of time as a range of algorithm bandwidth.
Expected expected_from(const Prediction& prediction);

}  // namespace gpupath::judge
