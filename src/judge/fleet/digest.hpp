#pragma once
// The little of each report that a comparison needs, so that thousands fit in memory.

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/report.hpp"

namespace gpupath::fleet {

/// A measurement that nodes have in common.
struct Series {
  std::string label;   ///< "host → GPU2 (copy-engine, NUMA node 1)"
  std::string family;  ///< series that are about equally noisy: "host → GPU (copy-engine)"
  Kind kind = Kind::bandwidth;
  std::string from;
  std::string to;
  bool one_way = true;
  bool firm = false;  ///< a direct copy to, from or within a GPU, which nothing but the hardware sets
  bool main = false;  ///< one of the few that an overview needs

  bool with_host() const { return !gpu_index(from) || !gpu_index(to); }
};

/// Numbers the series, for all threads.
class Catalogue {
 public:
  /// One number for each measurement, or -1 for one that is not compared.
  std::vector<int> numbers_for(const std::vector<Measurement>& measurements);
  const std::deque<Series>& series() const { return series_; }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, int> numbers_;
  std::deque<Series> series_;
};

struct Figure {
  int series;
  float value;
};

/// Something that can set a node apart.
struct Trait {
  std::string text;
  std::optional<Part> part;  ///< where less of it is a lack of hardware
  bool history = false;      ///< a record of the card's life, which no two machines need share
  float amount = 0;
  float slack = 0;  ///< the share of the usual amount that may be lacking
};
using Traits = std::map<std::string, Trait>;

struct Digest {
  std::string name;
  bool named = false;  ///< `name` is the host's, and not the file's
  std::string file;
  std::optional<std::string> started;
  Verdict verdict = Verdict::unknown;
  bool simulated = false;
  bool is_trace = false;
  bool virtual_machine = false;
  std::string models;  ///< of its GPUs, without their number
  int gpus = 0;
  std::string cpu;
  Coverage coverage = Coverage::not_asked;
  bool timed = false;     ///< it set out to time something
  int gpus_measured = 0;  ///< those with a copy's rate
  std::vector<CardIdentity> cards;
  Traits settings;
  std::vector<Figure> figures;  ///< by rising series
  Findings findings;
  std::vector<NotChecked> not_checked;
};
using Nodes = std::vector<const Digest*>;

/// Takes a judged report.
Digest digest(const Report& report, const std::string& file, Catalogue& catalogue);
/// What can set a node apart, by name. What the report does not know is left out.
Traits settings_of(const Report& report);

struct Readings {
  std::vector<Digest> nodes;
  std::vector<UnreadableFile> unreadable;
};

}  // namespace gpupath::fleet
