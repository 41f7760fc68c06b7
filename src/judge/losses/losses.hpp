#pragma once
// Prices what a traced program's data waited for. docs/trace.md gives the method.

#include <string>
#include <vector>

#include "model/report.hpp"

namespace gpupath::judge {

/// Sets the ranges of the traces' copies, and `analysis.losses`.
void set_losses(Report& report);
/// The findings of the large losses of one kind.
Findings findings_of_losses(const Report& report, Loss::Kind kind);

// The parts of set_losses.

/// A loss on one host. Those with one `likeness` happen side by side, on several GPUs or hosts, and do not add up.
struct HostLoss {
  Loss loss;
  std::string likeness;
  const Trace* trace;
  bool may_be_noise = false;  ///< then it is ranked, and is no warning
  bool spans_hosts = false;   ///< then `trace` is one of several, and no more to blame than the others
};
using HostLosses = std::vector<HostLoss>;

/// The share of each row of a trace's copies that is part of a file's load, and counted there.
using LoadShares = std::vector<double>;

/// What a healthy route gives as a rule.
constexpr double usual_rate(const Expected& range) { return (range.low + range.high) / 2; }
/// Of `seconds`, only `waited` held the program up, so only that share of what the machine needs is taken off.
double lost_of(double seconds, double waited, double needed);
/// " at train.py:12, and at 2 other places"; empty without a site.
std::string at_sites(const Sites& sites);
std::optional<std::string> first_site(const Sites& sites);

void set_copy_ranges(const Machine& machine, Trace& trace);
HostLosses read_losses(const Trace& trace, LoadShares& in_loads);
/// `machine` is null for another host's trace.
HostLosses copy_losses(const Machine* machine, const Trace& trace, const LoadShares& in_loads);
Loss idle_loss(const Trace& trace, const TracedIdle& idle);
/// Gives the idle GPUs that a late rank accounts for in `explained`.
HostLosses late_rank_losses(const std::vector<Trace>& traces, std::vector<const TracedIdle*>& explained);
HostLosses collective_losses(const Report& report);

}  // namespace gpupath::judge
