// Where a traced program's time went: along the run, and by cause.
#include "render/losses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/units.hpp"
#include "render/html/markup.hpp"

namespace gpupath::render::page {
namespace {

struct Lane {
  const char* name;
  double Slice::* share;
  const char* tone;
};
constexpr std::array lanes{Lane{"GPU computes", &Slice::kernels, "ok"},
                           Lane{"collectives", &Slice::collectives, "unknown"}, Lane{"copies", &Slice::copies, "warn"},
                           Lane{"file reads", &Slice::reads, "fault"}, Lane{"host, or idle", nullptr, "unknown"}};

double share_in(const Slice& slice, const Lane& lane) {
  const double rest = 1 - slice.kernels - slice.collectives - slice.copies - slice.reads;
  return std::clamp(lane.share == nullptr ? rest : slice.*lane.share, 0.0, 1.0);
}

/// A lane for each use of the time, whose bars are as high as its share.
std::string timeline_of(const Trace& trace, bool names_host) {
  constexpr double left = 100;
  constexpr double width = 760;
  constexpr double height = 30;
  constexpr double pitch = 36;
  if (trace.timeline.empty()) return {};
  const auto slices = static_cast<double>(trace.timeline.size());
  std::string markup;
  double floor = 0;
  for (const Lane& lane : lanes) {
    floor += pitch;
    double x = left;
    double sum = 0;
    for (const Slice& slice : trace.timeline) {
      const double share = share_in(slice, lane);
      if (share > 0)
        markup += fmt::format("<rect x={:.1f} y={:.1f} width={:.1f} height={:.1f} class=\"mark {}\" />", x,
                              floor - share * height, width / slices + 0.3, share * height, lane.tone);
      x += width / slices;
      sum += share;
    }
    markup += fmt::format("<path d=\"M{} {}h{}\" class=grid />", left, floor, width) +
              svg_text(left - 8, floor - 8, lane.name, "end") +
              svg_text(left + width + 70, floor - 8, format_time(sum / slices * trace.seconds), "end");
  }
  markup += svg_text(left, floor + 16, "0", "mid small") +
            svg_text(left + width, floor + 16, format_time(trace.seconds), "mid small");
  return fmt::format("<figure>{}{}</figure>\n", names_host ? "<figcaption>" + escape(trace.host) + "</figcaption>" : "",
                     svg(left + width + 74, floor + 22, "The use of the time, from the start to the end", markup));
}

}  // namespace

std::string losses(const Report& report) {
  constexpr std::size_t most_rows = 30;
  constexpr std::size_t most_hosts = 8;
  constexpr double width = 160;
  if (!report.traces) return {};
  const auto rows = loss_rows(report, most_rows);
  double longest = 0;
  for (const LossRow& row : rows) longest = std::max(longest, row.loss->seconds);
  std::string markup = "<p class=soft>" + escape(traced_words(report)) + "</p>\n";
  if (!rows.empty()) {
    markup +=
        "<div class=scroll><table><tr><th class=number>lost<th class=number>spent<th>lost, of spent<th>path"
        "<th class=number>rate<th class=number>expected<th>where</tr>\n";
  }
  for (const LossRow& row : rows) {
    const auto bar = [&](double seconds, const char* classes) {
      return fmt::format("<rect width={:.1f} height=14 class=\"{}\" />", width * seconds / longest, classes);
    };
    markup += fmt::format(
        "<tr><td class=number>{}<td class=number>{}<td>{}<td>{}<br><span class=soft>{}</span><td class=number>{}"
        "<td class=number>{}<td>{}</tr>\n",
        escape(row.lost), escape(row.spent),
        svg(width, 14, "The time lost, over the time spent",
            bar(row.loss->seconds, "band") + bar(row.loss->seconds_lost, "mark warn")),
        escape(row.what), escape(row.fix), escape(row.rate), escape(row.expected), escape(row.site));
  }
  if (!rows.empty()) markup += "</table></div>\n";
  for (const Trace& trace : std::span(*report.traces).first(std::min(report.traces->size(), most_hosts)))
    markup += timeline_of(trace, report.traces->size() > 1);
  return markup;
}

}  // namespace gpupath::render::page
