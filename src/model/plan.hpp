#pragma once
// What gpupath foresees for an all-reduce, and where it would put the job.

#include <cstdint>
#include <string>
#include <vector>

#include "model/fact.hpp"

namespace gpupath {

struct Prediction {
  std::string algorithm;
  double seconds = 0;
  double low = 0;
  double high = 0;
  std::uint64_t busiest_rank_bytes = 0;

  static void fields(auto& self, auto&& field) {
    field("algorithm", self.algorithm);
    field("seconds", self.seconds);
    field("low", self.low);
    field("high", self.high);
    field("busiest_rank_bytes", self.busiest_rank_bytes);
  }
};

struct Placement {
  std::vector<int> gpus;  ///< in ring order
  std::vector<Fact<std::string>> cpus;
  std::vector<Fact<std::string>> nics;

  static void fields(auto& self, auto&& field) {
    field("gpus", self.gpus);
    field("cpus", self.cpus);
    field("nics", self.nics);
  }
};

/// What is known of the system that an all-reduce ran on, beyond the machine.
struct Collective {
  static void fields(auto& /*self*/, auto&& /*field*/) {}
};

}  // namespace gpupath
