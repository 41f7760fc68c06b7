#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "render/formats.hpp"
#include "render/html/markup.hpp"
#include "render/summary.hpp"
#include "render/text/text.hpp"

namespace gpupath::render {
namespace {

using page::escape;
using page::section;

std::string header(const Report& report) {
  auto words = run_words(report);
  if (const auto some = gpus_measured(report); !some.empty()) words.push_back(some);
  for (auto& word : machine_words(report.machine)) words.push_back(std::move(word));
  return fmt::format("<header><h1>{} &nbsp;{}</h1><p class=soft>{}</p><p class=soft>{}</p></header>\n",
                     page::badge(verdict_word(report.verdict)), escape(outcome(report)), escape(join(words, " · ")),
                     escape(not_checked_line(report)));
}

std::string findings(const Report& report) {
  constexpr std::size_t in_view = 12;
  std::string markup;
  for (std::size_t i = 0; i < report.findings.size(); ++i) {
    const Finding& finding = report.findings[i];
    if (i == in_view) markup += fmt::format("<details><summary>{} more</summary>\n", report.findings.size() - i);
    markup += fmt::format(
        "<article class={}><h3>{} &nbsp;{}</h3><p>{}</p><dl><dt>cost<dd>{}<dt>fix<dd>({}) {}</dl></article>\n",
        finding.severity == Severity::info ? "unknown" : name_of(finding.severity),
        page::badge(name_of(finding.severity)), escape(finding.id), escape(finding.evidence), escape(finding.cost),
        name_of(finding.who), escape(finding.fix));
  }
  return report.findings.size() > in_view ? markup + "</details>\n" : markup;
}

/// A section of the text report, as it stands.
std::string verbatim(const Report& report, std::string (*text_section)(const Report&, const Terminal&)) {
  const std::string text = text_section(report, Terminal{.width = 130});
  if (trim(text).empty()) return {};
  std::string markup = "<pre>";
  for (const auto line : split(std::string_view(text).substr(1, text.size() - 2), '\n')) markup += escape(line) + '\n';
  return markup + "</pre>\n";
}

std::string folded(std::string_view title, const std::string& body) {
  return body.empty() ? "" : fmt::format("<details><summary>{}</summary>{}</details>\n", escape(title), body);
}

}  // namespace

std::string html(const Report& report) {
  std::string markup = fmt::format(
      "<!doctype html>\n<html lang=en><head><meta charset=utf-8>\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
      "<title>gpupath: {} {}</title><style>{}</style></head><body>\n",
      verdict_word(report.verdict), escape(report.machine.hostname.value_or("")), page::style);
  markup += header(report) + section("Where the time went", page::losses(report)) + findings(report) +
            page::fleet(report) +
            section("Pairs of nodes", page::pair_maps(report) + verbatim(report, pair_tests_section));
  markup +=
      section("Topology", page::topology(report) + folded("Devices and settings", verbatim(report, topology_section)));
  markup += section("Health", verbatim(report, health_section) + verbatim(report, identity_section));
  markup += section("Latency", page::heat_maps(report, Kind::latency));
  markup += section("Bandwidth", page::heat_maps(report, Kind::bandwidth) + verbatim(report, crowds_section) +
                                     verbatim(report, analysis_section));
  markup += section("Measured against expected", page::expectations(report));
  markup += section("Soak", verbatim(report, [](const Report& soaked, const Terminal& terminal) {
                      return soak_section(soaked, terminal, true);
                    }));
  markup += section(
      std::ranges::count(report.measurements, Kind::collective, &Measurement::kind) > 0 ? "Collectives" : "All-reduce",
      page::allreduce_curves(report) + verbatim(report, collective_section));
  markup += section("Storage", page::requests_by_path(report) + verbatim(report, storage_section));
  markup += section("Sources", verbatim(report, capture_section));
  return markup +
         fmt::format("<footer>Made by version {} with: gpupath {}</footer></body></html>\n",
                     escape(report.run.version.value_or("")),
                     escape(report.run.arguments && !report.run.arguments->empty() ? join(*report.run.arguments, " ")
                                                                                   : report.run.command));
}

}  // namespace gpupath::render
