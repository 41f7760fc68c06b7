#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "base/text.hpp"
#include "render/formats.hpp"

namespace gpupath::render {
namespace {

using Labels = std::vector<std::pair<std::string_view, std::string>>;

Labels operator+(Labels labels, const Labels& more) {
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

/// Gauges, each family together and each series once, as the format demands.
class Gauges {
 public:
  explicit Gauges(Labels shared) : shared_(std::move(shared)) {}

  void set(const std::string& name, std::string_view help, const Labels& labels, double value) {
    std::vector<std::string> pairs;
    for (const auto& [key, text] : labels + shared_) {
      if (!text.empty()) pairs.push_back(fmt::format("{}=\"{}\"", key, escaped(text)));
    }
    Family& family = families_["gpupath_" + name];
    family.help = help;
    family.series[pairs.empty() ? "" : '{' + join(pairs, ",") + '}'] = value;
  }

  template <class T>
  void set(const std::string& name, std::string_view help, const Labels& labels, const Fact<T>& fact) {
    if (fact.known()) set(name, help, labels, static_cast<double>(*fact));
  }

  std::string text() const {
    std::string page;
    for (const auto& [name, family] : families_) {
      page += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, family.help);
      for (const auto& [labels, value] : family.series) page += fmt::format("{}{} {}\n", name, labels, value);
    }
    return page;
  }

 private:
  static std::string escaped(std::string_view text) {
    std::string safe;
    for (const char c : printable(text)) safe += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
    return safe;
  }

  struct Family {
    std::string_view help;
    std::map<std::string, double> series;
  };
  Labels shared_;
  std::map<std::string, Family> families_;
};

template <class T>
std::string label(const std::optional<T>& value) {
  return value ? fmt::format("{}", *value) : "";
}

double number(auto value) { return static_cast<double>(value); }

void add_verdict(Gauges& gauges, const Report& report) {
  for (const auto name : names(Verdict{})) {
    gauges.set("verdict", "1 for the verdict of the run.", {{"verdict", std::string(name)}},
               name == name_of(report.verdict));
  }
  for (const auto name : names(Severity{})) {
    gauges.set("findings", "Findings of each severity.", {{"severity", std::string(name)}},
               number(std::ranges::count(report.findings, *from_name<Severity>(name), &Finding::severity)));
  }
  for (const auto& finding : report.findings) {
    const Labels labels{{"id", finding.id}, {"severity", std::string(name_of(finding.severity))}};
    for (const auto& subject : finding.subjects.empty() ? std::vector<std::string>{""} : finding.subjects) {
      gauges.set("finding", "1 for each finding and subject.", labels + Labels{{"subject", subject}}, 1);
    }
  }
  if (std::tm parts{}; report.run.started && strptime(report.run.started->c_str(), "%FT%TZ", &parts) != nullptr) {
    gauges.set("run_timestamp_seconds", "When the run began.", {}, number(timegm(&parts)));
  }
}

void add_machine(Gauges& gauges, const Machine& machine) {
  gauges.set("simulated", "1 if the figures come from a simulated driver.", {}, machine.simulated);
  gauges.set("gpus", "GPUs that the driver offers.", {}, number(machine.gpus.size()));
  for (const auto& gpu : machine.gpus) {
    const Labels own{{"gpu", gpu_endpoint(gpu.index)}};
    const Labels identity{{"name", gpu.name.value_or("")},
                          {"uuid", gpu.uuid.value_or("")},
                          {"pci", gpu.pci.value_or("")},
                          {"driver", machine.driver.value_or("")}};
    gauges.set("gpu_info", "Which GPU an index stands for.", own + identity, 1);
    gauges.set("pcie_lanes", "The width of a GPU's link.", own, gpu.pcie.width);
    if (gpu.pcie.under_load) gauges.set("pcie_generation", "A GPU's link under load.", own, gpu.pcie.generation);
    gauges.set("nvlinks_up", "A GPU's active NVLinks.", own,
               gpu.nvlinks.map([](const auto& links) { return std::ranges::count(links, true, &NvLink::active); }));
  }
}

void add_ports(Gauges& gauges, const Network& network) {
  for (const auto& port : network.ports) {
    const Labels own{{"device", port.name}, {"port", std::to_string(port.number)}};
    const Labels identity{{"link_layer", port.link_layer.known() ? std::string(name_of(*port.link_layer)) : ""},
                          {"pci", port.pci.value_or("")},
                          {"virtual_function", port.virtual_function ? "true" : "false"}};
    gauges.set("port_info", "Which card an RDMA port belongs to.", own + identity, 1);
    if (port.state.known()) gauges.set("port_up", "1 if an RDMA port can carry traffic.", own, port.is_up());
    gauges.set("port_bytes_per_second", "An RDMA port's line rate, one way.", own, port.bytes_per_second);
    for (const Counter& counter : port.counters.value_or({})) {
      gauges.set("port_errors", "An RDMA port's errors since its counters were reset.",
                 own + Labels{{"counter", std::string(name_of(counter.what))}}, number(counter.total));
    }
  }
}

void add_paths(Gauges& gauges, const std::vector<Path>& paths) {
  if (paths.empty()) return;
  for (const auto name : names(PathStatus{})) {
    gauges.set("paths", "Measured paths of each status.", {{"status", std::string(name)}},
               number(std::ranges::count(paths, *from_name<PathStatus>(name), &Path::status)));
  }
}

void add_measurement(Gauges& gauges, const Measurement& m) {
  const bool size_matters = m.kind == Kind::latency || is_collective(m.kind) || m.to == network_endpoint;
  Labels labels{{"from", m.from},
                {"to", m.to},
                {"method", m.method},
                {"source", m.source},
                {"numa_node", label(m.numa_node)},
                {"to_numa_node", label(m.to_numa_node)},
                {"bidirectional", label(m.bidirectional)},
                {"loopback", m.loopback ? "true" : "false"},
                {"cold", label(m.cold)},
                {"ranks", label(m.ranks)},
                {"size", size_matters && m.bytes.known() ? std::to_string(*m.bytes) : ""}};
  if (m.collective) labels.push_back({"collective", std::string(name_of(*m.collective))});
  if (m.source == gdsio_source || m.to == network_endpoint) labels.push_back({"test", m.test.value_or("")});
  const std::string kind(name_of(m.kind));
  const std::string figure = kind + (m.kind == Kind::latency ? "_seconds" : "_bytes_per_second");
  gauges.set(kind + "_verified", "1 if the bytes arrived intact.", labels, m.verified);
  if (m.kind != Kind::latency) {
    if (const auto rate = headline(m)) gauges.set(figure, "The rate at the median time.", labels, *rate);
  } else {
    Timing::fields(m.seconds, [&](const char* statistic, const Fact<double>& seconds) {
      gauges.set(figure, "The time that a message takes.", labels + Labels{{"statistic", statistic}}, seconds);
    });
  }
  if (m.expected.known()) {
    for (const auto& [bound, value] : {std::pair{"low", m.expected->low}, std::pair{"high", m.expected->high}}) {
      gauges.set("expected_" + figure, "What a healthy route gives.", labels + Labels{{"bound", bound}}, value);
    }
  }
  if (m.bus_bytes_per_second) {
    gauges.set(kind + "_bus_bytes_per_second", "Bus bandwidth, as nccl-tests defines it.", labels,
               *m.bus_bytes_per_second);
  }
  if (!m.requests) return;
  Requests::fields(*m.requests, [&](const char* path, std::uint64_t count) {
    gauges.set("read_requests", "A read's requests by path.", labels + Labels{{"path", path}}, number(count));
  });
}

void add_fleet(Gauges& gauges, const Fleet& fleet) {
  for (const auto& group : fleet.groups) {
    gauges.set("fleet_nodes", "Nodes with the same hardware.", {{"hardware", group.hardware}}, group.nodes);
  }
  for (const auto& outlier : fleet.outliers) {
    if (outlier.slow_paths.empty()) continue;
    const Deviation& worst = outlier.slow_paths[0];
    gauges.set("node_loss_ratio", "How much slower than usual an outlier's worst path is.",
               {{"node", outlier.node}, {"path", worst.path}}, worst.loss());
  }
}

void add_losses(Gauges& gauges, const std::vector<Loss>& losses) {
  std::map<Labels, double> sums;
  for (const Loss& loss : losses) {
    sums[{{"kind", std::string(name_of(loss.kind))}, {"site", label(loss.site)}, {"file", label(loss.file)}}] +=
        loss.seconds_lost;
  }
  for (const auto& [labels, seconds] : sums)
    gauges.set("lost_seconds", "What a traced program waited for, less what the machine needs.", labels, seconds);
}

}  // namespace

std::string prometheus(const Report& report, const MetricOptions& options) {
  Gauges gauges(options.label_command ? Labels{{"command", report.run.command}} : Labels{});
  add_verdict(gauges, report);
  if (report.fleet) {
    add_fleet(gauges, *report.fleet);
  } else {
    add_machine(gauges, report.machine);
    if (report.machine.network) add_ports(gauges, *report.machine.network);
  }
  add_paths(gauges, report.analysis.paths);
  for (const auto& m : report.measurements) {
    const bool of_pair = m.kind == Kind::latency || m.kind == Kind::bandwidth;
    if (!of_pair || !options.no_pair_series) add_measurement(gauges, m);
  }
  if (report.analysis.losses) add_losses(gauges, *report.analysis.losses);
  for (const auto& prediction : report.predictions) {
    gauges.set("predicted_seconds", "An all-reduce's predicted time.", {{"algorithm", prediction.algorithm}},
               prediction.seconds);
  }
  return gauges.text();
}

}  // namespace gpupath::render
