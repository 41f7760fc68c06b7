
#include "cli/output.hpp"
#include <fmt/core.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include "base/hostlist.hpp"
#include "base/text.hpp"
#include "judge/catalogue.hpp"
#include "judge/judge.hpp"
#include "model/anonymize.hpp"
#include "render/fleet_summary.hpp"
#include "render/formats.hpp"
#include "render/text/text.hpp"

namespace gpupath::cli {
namespace {

std::string hosts_to_exclude(const Report& report) {
  if (!report.fleet && !report.pair_tests)
    throw Failure(Exit::usage,
                  "--format hosts needs a saved report of compare or network; for nodes' own, use compare");
  const auto [hosts, unnamed] = render::exclusion(report);
  if (unnamed > 0) {
    fmt::print(stderr, "gpupath: the list lacks {} with no usable host name; give --expect-nodes the hosts' names\n",
               counted(unnamed, "node"));
  }
  return hosts;
}

/// A list such as gpu[01-08] holds no name that could be replaced, so a comparison is worded anew from the aliases.
Report without_names(const Report& report) {
  Report hidden = anonymized(report);
  if (hidden.fleet || hidden.pair_tests) judge::judge(hidden);
  return hidden;
}

}  // namespace

void Output::describe(Usage& usage) {
  usage.choice("--format", formats_, "The output's form (default: text)", [this](const auto& text) { format_ = text; });
  destination_.describe(usage);
  usage.flag("--anonymize", anonymize_, "Leave out host names, UUIDs and paths");
  usage
      .option("--ignore", "ID", "Leave a finding out of the verdict; may be repeated, or a list",
              [this](const auto& text) {
                for (const auto id : split(text, ',')) ignored_.emplace_back(judge::require_rule(trim(id)).id);
              })
      .form = Argument::Form::repeated_option;
  usage.flag("--strict", strict_, "Exit with 1 on a warning too");
  usage.flag("-v,--verbose", verbose_, "Show everything that the report holds, in text");
  usage.flag("--label-command", metrics_.label_command, "In metrics, label every series with the command's name");
  usage.flag("--no-pair-series", metrics_.no_pair_series, "In metrics, leave out each pair's latency and bandwidth");
}

void Output::describe_node_name(Usage& usage) {
  usage.option("--node-name", "NAME", "What the report calls this machine (default: the host's name)",
               [this](const auto& text) {
                 if (!is_host_name(text))
                   throw Failure(Exit::usage, "a name has letters, digits, '.', '-' and '_', up to 253 of them");
                 node_name_ = text;
               });
}

std::string Output::rendered(const Report& report) const {
  if (format_ == "json") return report_to_json(report);
  if (format_ == "html") return render::html(report);
  if (format_ == "prometheus") return render::prometheus(report, metrics_);
  if (format_ == "hosts") return hosts_to_exclude(report);
  if (format_ == "line") return render::line(report);
  return render::text(report, destination_.terminal(), verbose_);
}

Exit Output::write(Report report) const {
  if (!node_name_.empty()) report.machine.hostname = node_name_;
  if (strict_) report.run.strict = true;
  if (!ignored_.empty() && !report.findings.empty()) {
    report.run.ignore = ignored_;
    judge::judge(report);
  }
  destination_.expect_format(format_);
  destination_.write(anonymize_ ? rendered(without_names(report)) : rendered(report));
  return report.verdict == Verdict::warn && report.run.strict.value_or(false) ? Exit::fault
                                                                              : exit_status(report.verdict);
}

Report start_report(std::string command) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%FT%TZ", gmtime_r(&now, &parts));
  return {.run = {.command = std::move(command),
                  .version = GPUPATH_VERSION,
                  .started = stamp.data(),
                  .arguments = typed_arguments()}};
}

Progress::Progress() : visible_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (visible_) std::fputs("\r\033[K", stderr);
}

void Progress::show(std::string_view activity, double done) const {
  if (!visible_) return;
  constexpr int width = 20;
  const std::string filled(std::clamp(static_cast<int>(done * width), 0, width), '#');
  std::fputs(fmt::format("\r[{:{}}] {:.50}\033[K", filled, width, printable(activity)).c_str(), stderr);
}

}  // namespace gpupath::cli
