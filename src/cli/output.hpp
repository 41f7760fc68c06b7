#pragma once

#include <string>
#include <string_view>
#include "cli/destination.hpp"
#include "model/report.hpp"
#include "render/formats.hpp"

namespace gpupath::cli {

/// The options and the ending that all commands with a report share.
class Output {
 public:
  explicit Output(int stream = 1) : destination_(stream) {}

  void describe(Usage& usage);
  /// For a comparison: call it before describe() to add --format hosts.
  void offer_hosts() { formats_.emplace_back("hosts"); }
  bool wants_hosts() const { return format_ == "hosts"; }
  /// For a command that looks at this machine: adds --node-name.
  void describe_node_name(Usage& usage);
  /// Call it with every file that the command reads, so that the report cannot replace one.
  void spare(const std::vector<std::string>& inputs) const { destination_.spare(inputs); }
  /// Writes a judged report, and gives the exit status of its verdict.
  Exit write(Report report) const;

 private:
  std::string rendered(const Report& report) const;

  Destination destination_;
  std::vector<std::string> formats_{"text", "json", "html", "prometheus", "line"};
  std::string format_ = "text";
  render::MetricOptions metrics_;
  std::string node_name_;
  bool anonymize_ = false;
  std::vector<std::string> ignored_;
  bool strict_ = false;
  bool verbose_ = false;
};

/// An empty report that says which command made it, and when.
Report start_report(std::string command);

/// One line on standard error, drawn only on a terminal and wiped when the object goes.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// `done` runs from 0 to 1.
  void show(std::string_view activity, double done) const;

 private:
  bool visible_;
};

}  // namespace gpupath::cli
