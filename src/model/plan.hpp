#pragma once
// What gpupath foresees for an all-reduce, and where it would put the job.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/fact.hpp"
#include "model/nccl.hpp"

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
  std::optional<NcclLog> log;
  std::vector<Sweep> sweeps;
  // What the user says of it.
  std::optional<std::string> gpu_model;
  std::optional<int> nodes;
  std::optional<double> network_bytes_per_second;  ///< per node, one way

  static void fields(auto& self, auto&& field) {
    field("log", self.log);
    field("sweeps", self.sweeps);
    field("gpu_model", self.gpu_model);
    field("nodes", self.nodes);
    field("network_bytes_per_second", self.network_bytes_per_second);
  }
};

}  // namespace gpupath
