// What a verdict does not vouch for. A source that could not be read is listed here, and never counts as clean.
#include <algorithm>
#include <map>
#include <set>

#include "judge/analysis/analysis.hpp"
#include "judge/analysis/cards.hpp"
#include "judge/rules/words.hpp"

namespace gpupath::judge {
namespace {

using Gaps = std::vector<NotChecked>;

bool has_measured(const Report& report, Kind kind) {
  return std::ranges::count(report.measurements, kind, &Measurement::kind) > 0;
}

/// Adds the GPUs that lack a fact, with the first one's reason.
void add_gpu_gap(const Machine& machine, const std::string& what, const auto& why_not, Gaps& gaps) {
  std::vector<int> lacking;
  std::string why;
  for (const auto& gpu : machine.gpus) {
    const std::string own = why_not(gpu);
    if (own.empty()) continue;
    if (lacking.empty()) why = own;
    lacking.push_back(gpu.index);
  }
  if (lacking.empty()) return;
  gaps.push_back({lacking.size() == machine.gpus.size() ? what : what + " of " + gpus_label(lacking), why});
}

std::string why_unknown(const auto& fact) {
  if (fact.known()) return "";
  return fact.unknown().detail.empty() ? "it was not read" : fact.unknown().detail;
}

void add_health_gaps(const Report& report, Gaps& gaps) {
  const Machine& machine = report.machine;
  if (!machine.health) {
    gaps.push_back({"GPU errors and throttling", "gpupath health and gpupath check read them"});
    return;
  }
  if (!machine.health->kernel_events.known())
    gaps.push_back({"Xid errors", why_unknown(machine.health->kernel_events)});
  const auto health_of = [](const Gpu& gpu) { return gpu.health.value_or(GpuHealth{}); };
  add_gpu_gap(
      machine, "memory errors",
      [&](const Gpu& gpu) {
        return health_of(gpu).ecc.is(false) ? "ECC is off" : why_unknown(health_of(gpu).uncorrected_errors);
      },
      gaps);
  add_gpu_gap(machine, "throttling", [&](const Gpu& gpu) { return why_unknown(health_of(gpu).slowdowns); }, gaps);
  add_gpu_gap(
      machine, "link errors",
      [&](const Gpu& gpu) -> std::string {
        if (!machine.health->watched_seconds) return "only a rise under load counts, which gpupath check measures";
        return std::ranges::count(health_of(gpu).counters, Count::pcie_replays, &Counter::what) > 0
                   ? ""
                   : "the driver gives no counters";
      },
      gaps);
}

void add_speed_gaps(const Report& report, Gaps& gaps) {
  const Scope scope = scope_of(report.run);
  if (scope == Scope::topology || scope == Scope::health)
    gaps.push_back({"whether CUDA starts", "this command never starts it"});
  if (!has_measured(report, Kind::bandwidth)) {
    gaps.push_back({"link speeds", "no copy was timed; gpupath check does that"});
  } else {
    add_gpu_gap(
        report.machine, "link speeds",
        [&](const Gpu& gpu) -> std::string {
          if (was_measured(report, gpu.index)) return "";
          return gpu.busy.is(true) ? "another job is using it" : "no copy was timed there";
        },
        gaps);
    if (report.machine.confidential.is(true))
      gaps.push_back({"host link speeds", "confidential computing encrypts every copy"});
    add_gpu_gap(
        report.machine, "expected speeds",
        [](const Gpu& gpu) { return gpu.integrated.is(true) ? "an integrated GPU has no link to give a range" : ""; },
        gaps);
    add_gpu_gap(
        report.machine, "memory speed",
        [](const Gpu& gpu) { return gpu.mig.is(true) ? "a MIG instance has only a share of it" : ""; }, gaps);
  }
  if (!has_measured(report, Kind::read)) gaps.push_back({"storage speed", "no read was timed; gpupath read does that"});
}

/// Adds the ports that lack a fact, with the first one's reason.
void add_port_gap(const Ports& ports, const std::string& what, const auto& why_not, Gaps& gaps) {
  Ports lacking = ports;
  std::erase_if(lacking, [&](const RdmaPort* port) { return why_not(*port).empty(); });
  if (lacking.empty()) return;
  gaps.push_back(
      {lacking.size() == ports.size() ? what : what + " of " + some_of(port_subjects(lacking)), why_not(*lacking[0])});
}

void add_card_gaps(const Machine& machine, Gaps& gaps) {
  if (!machine.network) {
    gaps.push_back({"network ports", "their states were not read"});
    return;
  }
  if (!machine.network->driverless.empty())
    gaps.push_back({"network cards at " + some_of(machine.network->driverless), "they show no RDMA device here"});
  Ports ports = outside_ports(machine);
  add_port_gap(
      ports, "network ports",
      [](const RdmaPort& port) -> std::string {
        if (!port.state.known()) return why_unknown(port.state);
        if (!port.link_layer.known()) return why_unknown(port.link_layer);
        if (port.link_layer.is(LinkLayer::efa) && !port.carrier)
          return "EFA calls every port active, and no interface shows a carrier";
        return port.is_up() ? why_unknown(port.bytes_per_second) : "";
      },
      gaps);
  std::erase_if(ports, [](const RdmaPort* port) { return !port->is_up(); });
  add_port_gap(
      ports, "network errors",
      [&](const RdmaPort& port) -> std::string {
        if (!machine.health || !machine.health->watched_seconds)
          return "only a rise counts, which gpupath check measures";
        return why_unknown(port.counters);
      },
      gaps);
}

void add_job_gaps(const Machine& machine, Gaps& gaps) {
  const bool rdma = std::ranges::any_of(compute_ports(machine), &RdmaPort::is_up);
  if (!machine.limits) {
    if (rdma || machine.gpus.size() > 1)
      gaps.push_back({"a job's limits and libraries", "gpupath health and gpupath check read them"});
    return;
  }
  if (machine.gpus.size() > 1 && !machine.limits->shm_bytes.known())
    gaps.push_back({"/dev/shm", why_unknown(machine.limits->shm_bytes)});
  if (!rdma) return;
  if (!machine.limits->memlock_limited.known())
    gaps.push_back({"the memlock limit", why_unknown(machine.limits->memlock_limited)});
  const Network& network = *machine.network;
  if (network.peer_memory.is(true) || network.dma_buf.is(true)) return;
  if (!network.peer_memory.known() || !network.dma_buf.known()) {
    gaps.push_back({"GPUDirect RDMA", why_unknown(network.dma_buf.known() ? network.peer_memory : network.dma_buf)});
  } else if (compute_cards(machine)[0].layer == LinkLayer::efa) {
    gaps.push_back({"GPUDirect RDMA", "EFA's driver may have it built in"});
  }
}

/// A kernel cannot reach the host's memory there.
void add_confidential_gaps(const Report& report, Gaps& gaps) {
  if (!report.machine.confidential.is(true) || !report.run.gpus) return;
  const char* why = "confidential computing keeps kernels out of host memory";
  if (has_measured(report, Kind::bandwidth)) gaps.push_back({"ping-pong and kernel copies with the host", why});
  const Scope scope = scope_of(report.run);
  const auto own = [](const Measurement& m) { return m.kind == Kind::allreduce && m.method != method::nccl; };
  const bool wanted = scope == Scope::collective || (scope == Scope::machine && report.run.gpus->size() > 1);
  if (wanted && std::ranges::none_of(report.measurements, own)) gaps.push_back({"all-reduce through the host", why});
}

void add_soak_gaps(const Report& report, Gaps& gaps) {
  if (!report.soak) return;
  const auto& paths = report.soak->paths;
  if (paths.empty()) {
    gaps.push_back({"sustained load", "no GPU was idle and sound enough for the soak"});
  } else if (std::ranges::none_of(paths, [](const SoakPath& path) { return trend_of(path).has_value(); })) {
    gaps.push_back({"falling rates", "the soak was too short to show a trend"});
  }
}

void add_network_gaps(const Report& report, Gaps& gaps) {
  if (!report.fleet) {
    add_card_gaps(report.machine, gaps);
    add_job_gaps(report.machine, gaps);
  }
  const auto spans_nodes = [](const Measurement& m) { return m.nodes > 1 || m.to == network_endpoint; };
  if (std::ranges::none_of(report.measurements, spans_nodes))
    gaps.push_back({"network speed", "nothing was sent to another node"});
}

Gaps gaps_of_pairs(const Report& report) {
  const PairTests& tests = *report.pair_tests;
  const auto standings = standings_of(tests);
  Gaps gaps;
  if (std::ranges::none_of(standings, [](const PairStanding& standing) { return standing.card_rate > 0; }))
    gaps.push_back({"the good pairs against the cards' rate", "it is not known; --network RATE gives it"});
  if (!tests.rounds) return gaps + Gaps{{"the nodes' own paths and health", "gpupath check reads them"}};
  const std::size_t nodes = tests.tested_nodes.size();
  const auto has_all = [&](const PairStanding& standing) { return 2 * standing.pairs.size() >= nodes * (nodes - 1); };
  if (!std::ranges::all_of(standings, has_all))
    gaps.push_back({"every pair of nodes", "each node met a few others; --all-pairs tests them all"});
  if (report.measurements.empty()) gaps.push_back({"the whole job's all-reduce", "it did not run, or did not finish"});
  const auto shows_transport = [](const PairResult& result) { return result.without_gdr.has_value(); };
  if (std::ranges::none_of(tests.results, shows_transport))
    gaps.push_back({"NCCL's transport", "NCCL did not run, or its log named none"});
  return gaps + Gaps{{"the paths within each node", "gpupath check measures them"}};
}

Gaps gaps_of_traces(const Report& report) {
  Gaps gaps;
  const auto add = [&](const NotChecked& gap) {
    if (std::ranges::count(gaps, gap.what, &NotChecked::what) == 0) gaps.push_back(gap);
  };
  const auto& traces = *report.traces;
  std::map<std::string, std::set<int>> ranks_seen;
  for (const Trace& trace : traces) {
    for (const RankSeries& series : trace.series) ranks_seen[series.communicator].insert(series.rank);
  }
  for (const Trace& trace : traces) {
    std::ranges::for_each(trace.gaps, add);
    if (!trace.gpus_watched && report.storage && report.storage->traced && report.storage->traced->uses_cuda)
      add({gpu_work, "CUDA did not start with gpupath's library in CUDA_INJECTION64_PATH"});
    if (trace.ran_on) add({"the rest of the run", "the command was still running at the end of --duration"});
    for (const TracedReads& reads : trace.reads) {
      const auto& rate = reads.drive_bytes_per_second;
      if (!rate.known() && rate.unknown().why == Why::failed)
        add({"reads against the drive's rate", why_unknown(rate)});
    }
    for (const RankSeries& series : trace.series) {
      if (std::ssize(ranks_seen[series.communicator]) < series.ranks)
        add({"the ranks on other hosts", "trace each host, and give gpupath compare all the reports"});
      if (series.ranks > 1 && !bus_range(report, series.operation, series.ranks, series.nodes, 1))
        add({"collectives against their range", "gpupath explain REPORT takes --gpu-model and --network RATE"});
    }
  }
  return gaps + Gaps{{"the machine itself", "gpupath check measures its links, and reads its errors"}};
}

}  // namespace

std::vector<NotChecked> not_checked(const Report& report) {
  const Scope scope = scope_of(report.run);
  if (scope == Scope::forecast || scope == Scope::placement) return {{"the machine itself", "nothing was run on it"}};
  if (report.fleet) return not_checked_in(*report.fleet);
  if (report.pair_tests) return gaps_of_pairs(report);
  if (scope == Scope::program && report.traces) return gaps_of_traces(report);
  Gaps gaps;
  if (report.baseline && report.baseline->compared == 0)
    gaps.push_back({"speed against the baseline", "the two reports have no measurement in common"});
  add_health_gaps(report, gaps);
  add_speed_gaps(report, gaps);
  add_confidential_gaps(report, gaps);
  add_soak_gaps(report, gaps);
  add_network_gaps(report, gaps);
  gaps.push_back({"compute", "gpupath tests data paths; dcgmi diag tests arithmetic"});
  return gaps;
}

}  // namespace gpupath::judge
