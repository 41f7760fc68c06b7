#pragma once
// Looks, from outside and without stopping it, at the thread that feeds a process's GPU, and at who helps it.

#include <map>
#include <vector>

#include "trace/watch/process_files.hpp"

namespace gpupath::trace {

class Feeder {
 public:
  explicit Feeder(int pid) : pid_(pid) {}

  /// It is the thread that started CUDA or, once that has ended, one that makes copies.
  void meet(const Located& located, const std::string& place);
  std::optional<Sample> sample();
  void look_at_helpers(const std::vector<int>& children);

 private:
  int pid_;
  int thread_ = 0;
  python::Thread python_{};
  std::string last_call_;  ///< which stands in for the place of a native thread
  os::Descriptor memory_;
  Nanos last_sample_ = 0;
  Helpers helpers_;
  Nanos helpers_seen_ = 0;
  std::map<int, double> cpu_seconds_;  ///< of threads and children, then
};

}  // namespace gpupath::trace
