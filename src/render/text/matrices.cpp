#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "render/matrix.hpp"
#include "render/summary.hpp"
#include "render/text/text.hpp"

namespace gpupath::render {
namespace {

/// The spread of a latency matrix's samples, for each kind of link in it.
std::string spread_of(const Matrix& matrix, const Terminal& terminal) {
  struct Samples {
    std::vector<double> min, median, p99;
  };
  std::map<std::string, Samples> by_link;
  for (const auto& row : matrix.rows) {
    for (const auto& cell : row) {
      const Measurement* m = cell.measurement;
      if (m == nullptr || !headline(*m) || !m->seconds.min.known() || !m->seconds.median.known() ||
          !m->seconds.p99.known()) {
        continue;
      }
      const bool with_host = !gpu_index(m->from) || !gpu_index(m->to);
      Samples& samples = by_link[!with_host ? cell.link : cell.link.empty() ? "host" : "host, " + cell.link];
      samples.min.push_back(*m->seconds.min);
      samples.median.push_back(*m->seconds.median);
      samples.p99.push_back(*m->seconds.p99);
    }
  }
  std::string text;
  for (const auto& [link, samples] : by_link) {
    const auto line = fmt::format("  {}: min {}, median {}, p99 {}", link, format_time(std::ranges::min(samples.min)),
                                  format_time(median_of(samples.median)), format_time(std::ranges::max(samples.p99)));
    text += terminal.paint(line, Tone::faint) + '\n';
  }
  return text;
}

}  // namespace

std::string matrices_section(const Report& report, const Terminal& terminal) {
  std::string text;
  for (const auto& matrix : matrices(report)) {
    std::vector<Row> rows{titles(matrix.labels)};
    rows[0].insert(rows[0].begin(), Cell("from\\to", Tone::faint));
    for (std::size_t i = 0; i < matrix.rows.size(); ++i) {
      Row& row = rows.emplace_back(Row{matrix.labels[i]});
      for (const auto& cell : matrix.rows[i]) {
        const auto content = cell.value.empty() ? "-" : cell.link.empty() ? cell.value : cell.value + ' ' + cell.link;
        row.emplace_back(content, cell.bad ? Tone::warn : cell.measurement == nullptr ? Tone::faint : Tone::plain);
      }
    }
    text += terminal.heading(matrix.title, matrix.unit) + table(terminal, rows, "lr");
    if (matrix.kind == Kind::latency) text += spread_of(matrix, terminal);
  }
  return text;
}

std::string analysis_section(const Report& report, const Terminal& terminal) {
  const auto& [paths, domains, standouts, plateaus, losses] = report.analysis;
  const bool pairs = std::ranges::any_of(
      paths, [](const Path& path) { return gpu_index(path.from) && gpu_index(path.to) && path.from != path.to; });
  if (!pairs && !domains) {
    if (scope_of(report.run) != Scope::peers || paths.empty() || report.machine.gpus.empty()) return {};
    return terminal.heading("Analysis") + terminal.wrap("One GPU forms one domain; there are no pairs to compare.");
  }
  std::string text = terminal.heading("Analysis");
  if (domains) {
    std::vector<std::string> groups;
    for (const auto& group : domains->groups) groups.push_back('{' + gpu_group(group) + '}');
    const auto& agree = domains->agree_with_topology;
    text += terminal.wrap(fmt::format("Domains by {} latency: {}. {}: {}.", domains->method, join(groups, " "),
                                      !agree   ? "They cannot be held against the topology"
                                      : *agree ? "This agrees with the topology"
                                               : "This disagrees with the topology",
                                      domains->comment));
  } else if (std::ranges::all_of(report.machine.pairs, [](const Pair& pair) { return pair.peer_access.is(false); })) {
    text += terminal.wrap("Without peer access, each GPU is a domain of its own.");
  }
  if (standouts.empty()) return text + terminal.wrap("No pair stands out from the others on its kind of route.");
  constexpr std::size_t most = 12;
  std::vector<Row> rows{titles({"stands out", "route", "method", "measured", "typical"})};
  for (const auto& pair : standouts) {
    if (rows.size() > most) break;
    rows.push_back({endpoint_label(pair.from) + " → " + endpoint_label(pair.to), pair.route, pair.method,
                    Cell(format_figure(pair.kind, pair.value), Tone::warn), format_figure(pair.kind, pair.typical)});
  }
  text += table(terminal, rows, "lllr");
  return standouts.size() > most ? text + fmt::format("and {} more\n", standouts.size() - most) : text;
}

}  // namespace gpupath::render
