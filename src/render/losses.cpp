#include "render/losses.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "render/summary.hpp"

namespace gpupath::render {
namespace {

constexpr double least_time_shown = 0.001;

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::vector<LossRow> loss_rows(const Report& report, std::size_t most) {
  std::vector<LossRow> rows;
  if (!report.analysis.losses) return rows;
  for (const Loss& loss : *report.analysis.losses) {
    if (rows.size() == most || loss.seconds < least_time_shown) continue;
    const bool has_lost = loss.seconds_lost >= least_time_shown;
    const auto& range = loss.expected;
    rows.push_back({.loss = &loss,
                    .lost = has_lost ? (loss.at_most ? "≤ " : "") + format_time(loss.seconds_lost) : "–",
                    .spent = format_time(loss.seconds),
                    .what = loss.file ? last_part(*loss.file) + ": " + loss.what : loss.what,
                    .rate = loss.bytes_per_second ? format_rate(*loss.bytes_per_second) : "",
                    .expected = !range                     ? ""
                                : range->low < range->high ? rate_range(*range)
                                                           : format_number(range->high / 1e9),
                    .site = last_part(loss.site.value_or("")),
                    .fix = has_lost ? loss.fix.value_or("") : ""});
  }
  return rows;
}

std::string traced_words(const Report& report) {
  if (!report.traces || report.traces->empty()) return {};
  const Trace& trace = report.traces->front();
  std::string words = format_time(trace.seconds) + " traced";
  if (report.traces->size() > 1) words += " on " + counted(report.traces->size(), "host");
  if (trace.delay_seconds) words += ", after a delay of " + format_time(*trace.delay_seconds);
  return trace.ran_on ? words + "; the command runs on" : words;
}

}  // namespace gpupath::render
