#pragma once

#include <map>
#include <set>

#include "import/logs/events.hpp"
#include "import/logs/watchdog.hpp"

namespace gpupath::import {

/// Holds every line of a file against the signatures, and keeps one event for each, so its memory is bounded.
class LogReader : public Parser {
 public:
  using Parser::Parser;
  void feed(const Line& line) override;
  /// After the other parsers, since it names the file a log only if it found an event or they found nothing.
  void finish() override;

 private:
  struct Entry {
    Sighting sighting;
    LogEvent event;
    std::uint64_t last_line = 0;  ///< among those that are not empty
    bool uncaught = false;        ///< PyTorch tags an exception with its rank only when it ends the process
  };

  void take(const Sighting& sighting, const Line& line);
  void take_repair(const Signature& repair, const Line& line);
  bool has_aged(const Entry& entry) const;

  std::map<const Signature*, Entry> entries_;
  WatchdogReader watchdog_;
  std::set<std::string> gpus_;  ///< the addresses that the kernel gives to NVIDIA's driver
  std::optional<Format> kind_;
  std::optional<int> highest_rank_;
  std::uint64_t lines_ = 0;
  std::uint64_t fabric_status_ends_ = 0;  ///< systemctl names a unit, and gives its state a few lines on
  bool after_last_error_ = false;
  bool has_traceback_ = false;
};

}  // namespace gpupath::import
