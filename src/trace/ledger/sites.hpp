#pragma once

#include <map>
#include <string>

#include "model/trace.hpp"
#include "trace/events.hpp"

namespace gpupath::trace {

constexpr double seconds_in(Nanos time) { return static_cast<double>(time) / second; }

/// Time by place in the program. Where there are too many places, the least gives way.
class Tally {
 public:
  void add(const std::string& place, double weight);
  Sites top() const;

 private:
  std::map<std::string, double> weights_;
  double total_ = 0;
};

}  // namespace gpupath::trace
