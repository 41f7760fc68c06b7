#include "render/losses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "render/text/text.hpp"

namespace gpupath::render {

std::string losses_section(const Report& report, const Terminal& terminal, bool everything) {
  constexpr std::size_t on_a_screen = 8;
  const auto all = loss_rows(report, npos);
  if (all.empty()) return report.traces ? terminal.heading("No data was seen to move", traced_words(report)) : "";
  const std::size_t shown = everything ? all.size() : std::min(all.size(), on_a_screen);
  std::vector<Row> rows{titles({"lost", "spent", "path", "rate", "expected", "where"})};
  for (const LossRow& row : std::span(all).first(shown)) {
    const Tone tone = row.loss->finding.severity == Severity::warn ? Tone::warn : Tone::plain;
    rows.push_back({{row.lost, tone}, row.spent, row.what, row.rate, row.expected, row.site});
  }
  // A fix stands under its row, and is no part of a column.
  const std::string lines = table(terminal, rows, "rrlrrl");
  std::string text = terminal.heading("Where the data lost time", traced_words(report));
  std::size_t number = 0;
  for (const auto line : split(std::string_view(lines).substr(0, lines.size() - 1), '\n')) {
    text += std::string(line) + '\n';
    if (number > 0 && !all[number - 1].fix.empty())
      text += terminal.paint("          fix: " + all[number - 1].fix, Tone::faint) + '\n';
    ++number;
  }
  return shown == all.size() ? text : text + fmt::format("--verbose shows {} more.\n", all.size() - shown);
}

}  // namespace gpupath::render
