#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "render/formats.hpp"
#include "render/summary.hpp"

namespace gpupath::render {
namespace {

/// A GPU that has left the bus has no name, so the count stands in for it.
std::string subjects_in_brief(const Report& report, const Finding& finding) {
  const auto& subjects = finding.subjects;
  if (subjects.size() > 3) return fmt::format(" {} and {} more", subjects[0], subjects.size() - 1);
  if (!subjects.empty()) return ' ' + join(subjects, ",");
  const auto found = std::ssize(report.machine.gpus);
  if (finding.id != "gpu-missing" || found >= report.run.expect_gpus.value_or(0)) return "";
  return fmt::format(" ({} of {} found)", found, *report.run.expect_gpus);
}

}  // namespace

std::string line(const Report& report) {
  constexpr std::size_t room = 79;
  std::vector<const Finding*> telling;
  for (const auto& finding : report.findings) {
    const bool decides = report.verdict == Verdict::unknown ? finding.leaves_unanswered
                                                            : name_of(finding.severity) == name_of(report.verdict);
    if (decides) telling.push_back(&finding);
  }
  std::string text = fmt::format("{} {}", verdict_word(report.verdict), telling.empty() ? outcome(report) : "");
  for (std::size_t i = 0; i < telling.size(); ++i) {
    const std::string entry = telling[i]->id + subjects_in_brief(report, *telling[i]);
    const auto rest = i + 1 < telling.size() ? fmt::format("; +{} more", telling.size() - i - 1) : "";
    if (i == 0) {
      text += entry.substr(0, room - text.size() - rest.size());
    } else if (text.size() + 2 + entry.size() + rest.size() <= room) {
      text += "; " + entry;
    } else {
      text += fmt::format("; +{} more", telling.size() - i);
      break;
    }
  }
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.substr(0, room) + '\n';
}

}  // namespace gpupath::render
