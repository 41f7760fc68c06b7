#include "render/text/text.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "render/summary.hpp"
#include "render/text/collective.hpp"

namespace gpupath::render {
namespace {

std::string verdict_line(const Report& report, const Terminal& terminal) {
  constexpr std::array tones{Tone::good, Tone::warn, Tone::fault, Tone::strong};
  const auto which = static_cast<std::size_t>(report.verdict);
  auto parts = machine_words(report.machine);
  if (const auto some = gpus_measured(report); !some.empty()) parts.insert(parts.begin(), some);
  parts.insert(parts.begin(), outcome(report));
  return terminal.paint(verdict_word(report.verdict), tones.at(which)) + "  " + printable(join(parts, " · ")) + '\n' +
         (report.machine.hostname.known() ? terminal.paint(join(run_words(report), " · "), Tone::faint) + '\n' : "");
}

/// One line, or with `reasons` one for each.
std::string not_checked_section(const Report& report, const Terminal& terminal, bool reasons) {
  if (report.not_checked.empty()) return {};
  if (!reasons) return '\n' + terminal.wrap(not_checked_line(report));
  std::vector<Row> rows;
  for (const auto& [what, why] : report.not_checked) rows.push_back({what, why});
  return terminal.heading("Not checked") + table(terminal, rows);
}

}  // namespace

std::string paths_section(const Report& report, const Terminal& terminal) {
  const auto groups = group_paths(report);
  if (groups.empty()) return {};
  constexpr std::array tones{Tone::fault, Tone::warn, Tone::faint, Tone::good};
  const bool latencies = std::ranges::any_of(groups, [](const PathGroup& group) { return !group.latency.empty(); });
  std::vector<Row> rows{titles({"path", "route", "measured", "expected", latencies ? "round trip" : ""})};
  for (const auto& group : groups) {
    const std::string status(status_word(group.status));
    rows.push_back({group.label, group.route, group.bandwidth, group.expected, group.latency,
                    Cell(status, tones.at(static_cast<std::size_t>(group.status)))});
  }
  return '\n' + table(terminal, rows, "llrrrl");
}

std::string text(const Report& report, const Terminal& terminal, bool everything) {
  const Scope scope = scope_of(report.run);
  // These answer a question, and give no verdict.
  if (scope == Scope::forecast || scope == Scope::placement) {
    const std::string answer = predictions_section(report, terminal) + placement_section(report, terminal);
    return answer.substr(answer.empty() ? 0 : 1) + findings_section(report.findings, terminal);
  }
  const bool only_topology =
      scope == Scope::capture && report.analysis.paths.empty() &&
      ((!report.collective && !report.storage) ||
       std::ranges::any_of(report.machine.pairs, [](const Pair& pair) { return pair.link.known(); }));
  std::string page = verdict_line(report, terminal) + losses_section(report, terminal, everything);
  // A trace's own source is only NCCL's log.
  if (scope != Scope::program) page += capture_section(report, terminal);
  if (everything || scope == Scope::topology || only_topology) page += topology_section(report, terminal);
  if (everything) page += identity_section(report, terminal);
  if (everything || scope == Scope::health) page += health_section(report, terminal);
  if (!everything && scope == Scope::capture)
    page += health_section(report, terminal) + (only_topology ? "" : ports_section(report, terminal));
  // The topology has them too.
  if (!everything && scope == Scope::health) page += ports_section(report, terminal);
  if (everything || scope == Scope::peers) page += matrices_section(report, terminal);
  if (everything || scope == Scope::machine || scope == Scope::capture) page += paths_section(report, terminal);
  page += crowds_section(report, terminal);
  if (everything || scope == Scope::peers || scope == Scope::capture) page += analysis_section(report, terminal);
  page += soak_section(report, terminal, everything);
  return page + storage_section(report, terminal) + pair_tests_section(report, terminal) +
         collective_section(report, terminal) + fleet_section(report, terminal, everything) +
         findings_section(report.findings, terminal) +
         not_checked_section(report, terminal, everything || scope == Scope::health || scope == Scope::program);
}

}  // namespace gpupath::render
