#include <fmt/core.h>

#include <map>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "render/text/storage.hpp"
#include "render/text/text.hpp"

namespace gpupath::render {
namespace {

Cell speed_of(const Measurement& read, bool wins) {
  if (read.verified.is(false)) return {"wrong bytes", Tone::fault};
  if (!read.bytes_per_second.known() || read.bytes.is(0)) return {"-", Tone::faint};
  return {format_rate(*read.bytes_per_second), wins ? Tone::good : Tone::strong};
}

Cell requests_of(const Requests& requests) {
  const bool direct = direct_count(requests) > 0 && direct_count(requests) == total_count(requests);
  return {format_requests(requests), requests.cufile_posix > 0 ? Tone::warn : direct ? Tone::good : Tone::plain};
}

std::string labelled(const Terminal& terminal, std::string_view label, const std::string& text) {
  constexpr std::size_t margin = 14;
  return terminal.paint(fmt::format("{:{}}", label, margin), Tone::faint) + terminal.wrap(text, margin);
}

std::string reads_part(const Report& report, const Terminal& terminal) {
  const Storage& storage = *report.storage;
  std::vector<Row> rows{titles({"method", "cache", "speed", "time", "first pass", "calls", "requests"})};
  const Measurement* last = nullptr;
  std::map<std::string, std::uint64_t> files;
  std::vector<Cell> names{titles({"file"})};
  bool all_checked = true;
  for (const auto& read : report.measurements) {
    if (read.kind != Kind::read || read.source == gdsio_source) continue;
    last = &read;
    files[read.from] = read.bytes.value_or(0);
    names.emplace_back(read.from.substr(read.from.rfind('/') + 1));
    all_checked = all_checked && read.verified.is(true);
    const bool cold = read.cold.value_or(false);
    const auto time = [](const Fact<double>& seconds) { return seconds.known() ? format_time(*seconds) : "-"; };
    rows.push_back({read.method, cold ? "cold" : "warm",
                    speed_of(read, (cold ? storage.fastest_cold : storage.fastest_warm) == read.method),
                    time(read.seconds.median), time(read.seconds.first), std::to_string(read.calls.value_or(0)),
                    requests_of(read.requests.value_or(Requests{}))});
  }
  if (last == nullptr) return "";
  const bool are_several = files.size() > 1;
  std::uint64_t bytes = 0;
  for (const auto& file : files) bytes += file.second;
  for (std::size_t i = 0; i < rows.size() && are_several; ++i) rows[i].insert(rows[i].begin(), names[i]);
  std::string text =
      terminal.heading(fmt::format("{} → {}", are_several ? counted(files.size(), "file") : last->from, last->to),
                       format_size(bytes) + (all_checked ? ", every byte checked" : "")) +
      table(terminal, rows, are_several ? "lllrrrrl" : "llrrrrl") + '\n';
  if (storage.fastest_cold) text += labelled(terminal, "fastest cold", *storage.fastest_cold);
  if (storage.fastest_warm) text += labelled(terminal, "fastest warm", *storage.fastest_warm);
  if (storage.limiting_hop) text += labelled(terminal, "limited by", *storage.limiting_hop);
  if (rows.size() == 2 && !last->reason.value_or("").empty()) text += labelled(terminal, "not GDS", *last->reason);
  if (last->method == method::cufile) {
    text += labelled(terminal, "buffer",
                     std::string(last->registered.value_or(false) ? "registered" : "not registered") +
                         (last->bounced.value_or(false) ? "; by inference, bounced through a GPU buffer" : ""));
  }
  return text;
}

std::string traffic_part(const Storage& storage, const Terminal& terminal) {
  if (storage.traffic.empty()) return "";
  std::vector<Row> rows{titles({"counted by", "for", "reads", "writes", "errors"})};
  for (const auto& traffic : storage.traffic) {
    rows.push_back({traffic.source,
                    traffic.subject.empty() ? "all" : traffic.subject,
                    requests_of(traffic.reads),
                    requests_of(traffic.writes),
                    {std::to_string(traffic.errors), traffic.errors > 0 ? Tone::warn : Tone::plain}});
  }
  return terminal.heading("cuFile requests") + table(terminal, rows, "llllr");
}

}  // namespace

std::string storage_section(const Report& report, const Terminal& terminal) {
  if (!report.storage) return "";
  const Scope scope = scope_of(report.run);
  // The table of paths already holds the one read that `check` makes.
  std::string text = scope == Scope::machine ? "" : reads_part(report, terminal);
  text += traffic_part(*report.storage, terminal);
  if (scope != Scope::machine && scope != Scope::reads && scope != Scope::program)
    text += readiness_part(report, terminal);
  return text;
}

}  // namespace gpupath::render
