#include "judge/fleet/compare.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "cli/output.hpp"
#include "cli/pair_logs.hpp"
#include "cli/reports.hpp"
#include "import/files.hpp"
#include "judge/judge.hpp"

namespace gpupath::cli {
namespace {

/// Those named, and those found in folders.
std::vector<std::string> files_in(const fleet::Readings& readings) {
  std::vector<std::string> files;
  for (const auto& node : readings.nodes) files.push_back(node.file);
  for (const auto& broken : readings.unreadable) files.push_back(broken.file);
  return files;
}

class Compare : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Find the nodes that differ from the rest, and why; or what changed between two reports";
    usage.examples = {"gpupath compare reports/", "gpupath compare before.json after.json",
                      "gpupath compare pair-logs/",
                      "gpupath compare reports/ --expect-nodes 'gpu[01-64]' --format hosts"};
    usage.positionals("REPORT", paths_,
                      "Saved reports, one job's traces, nccl-tests logs of two nodes each, or folders of them");
    usage.option("--expect-nodes", "N|HOSTS", "It is a fault if one has no report: a count, a,b or gpu[01-08,12]",
                 [this](const auto& text) { expected_ = fleet::parse_expected_nodes(text); });
    usage.option("--network", "RATE",
                 "For logs and traces: the cards that a run used on one node, together and one way: 400Gb/s",
                 [this](const auto& text) { network_ = parse_rate(text); });
    output_.offer_hosts();
    output_.describe(usage);
  }

  Exit run() override {
    Report report = start_report("compare");
    if (const auto logs = fleet::read_pair_logs(paths_, expected_, network_, report); !logs.empty()) {
      output_.spare(logs);
    } else {
      compare_reports(report);
    }
    judge::judge(report);
    return output_.write(report);
  }

  void compare_reports(Report& report) {
    fleet::Catalogue catalogue;
    // Where nodes are expected, no report at all is a finding about them, and no mistake of the user's.
    auto readings = fleet::read_reports(paths_, catalogue, expected_.count.has_value());
    output_.spare(files_in(readings));
    if (readings.nodes.empty() && !expected_.count) {
      const UnreadableFile& first = readings.unreadable.front();
      throw Failure(Exit::bad_input, "no report could be read; " + first.file + ": " + first.error);
    }
    if (!expected_.count && !output_.wants_hosts() && std::ranges::all_of(readings.nodes, &fleet::Digest::is_trace)) {
      report = import::read_files(files_in(readings));
      if (network_)
        (report.collective ? *report.collective : report.collective.emplace()).network_bytes_per_second = network_;
      return;
    }
    report.machine.simulated = std::ranges::any_of(readings.nodes, &fleet::Digest::simulated);
    report.fleet = fleet::compare(std::move(readings), catalogue, expected_);
  }

  std::vector<std::string> paths_;
  fleet::ExpectedNodes expected_;
  std::optional<double> network_;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> make_compare() { return std::make_unique<Compare>(); }

}  // namespace gpupath::cli
