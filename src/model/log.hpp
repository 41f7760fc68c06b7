#pragma once
// The lines of logs that say what went wrong.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.hpp"

namespace gpupath {

struct LogPlace {
  std::string file;
  std::uint64_t line = 0;

  /// "job.log:12"
  std::string label() const { return file + ':' + std::to_string(line); }

  static void fields(auto& self, auto&& field) {
    field("file", self.file);
    field("line", self.line);
  }
};

/// The lines of one file that match one signature.
struct LogEvent {
  std::string signature;  ///< its name in model/signatures.hpp
  LogPlace place;         ///< of the first
  std::string text;
  std::optional<int> second_of_day;  ///< by the first's time stamp, which orders the events of different files
  std::uint64_t count = 1;
  std::vector<std::string> hosts;
  std::vector<int> ranks;
  std::vector<std::string> devices;  ///< PCI addresses
  bool on_gpu = false;               ///< the log shows that one of `devices` is a GPU
  bool outlived = false;             ///< the log goes on as if nothing had happened, or shows a restart or a repair

  static void fields(auto& self, auto&& field) {
    field("signature", self.signature);
    field("place", self.place);
    field("text", self.text);
    field("second_of_day", self.second_of_day);
    field("count", self.count);
    field("hosts", self.hosts);
    field("ranks", self.ranks);
    field("devices", self.devices);
    field("on_gpu", self.on_gpu);
    field("outlived", self.outlived);
  }
};

/// How far one rank had come when PyTorch's watchdog gave up. Collectives are numbered within their process group.
struct RankProgress {
  int rank = 0;
  std::optional<std::string> group;
  std::optional<std::int64_t> stuck_at;  ///< the collective that timed out on this rank
  std::optional<std::string> operation;
  std::optional<std::int64_t> elements;
  std::optional<std::int64_t> enqueued;  ///< the last that it started
  bool absent = false;                   ///< a desync report says that it never joined

  static void fields(auto& self, auto&& field) {
    field("rank", self.rank);
    field("group", self.group);
    field("stuck_at", self.stuck_at);
    field("operation", self.operation);
    field("elements", self.elements);
    field("enqueued", self.enqueued);
    field("absent", self.absent);
  }
};

struct Logs {
  std::vector<LogEvent> events;
  std::vector<RankProgress> progress;  ///< in the order of the log
  std::optional<int> highest_rank;     ///< that any line of the job names, if above 0

  static void fields(auto& self, auto&& field) {
    field("events", self.events, Differ::adds_up);
    field("progress", self.progress, Differ::adds_up);
    field("highest_rank", self.highest_rank, Differ::keep_highest);
  }
};

}  // namespace gpupath
