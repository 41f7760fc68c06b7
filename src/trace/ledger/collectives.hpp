#pragma once
// Sums each rank's collectives by size and by sequence number.

#include <map>
#include <vector>

#include "model/trace.hpp"
#include "trace/events.hpp"

namespace gpupath::trace {

class Collectives {
 public:
  /// False if there are too many communicators to follow.
  bool add(const CollectiveRan& ran);
  /// Without the process's name and exposed share.
  std::vector<RankSeries> rows() const;

 private:
  struct Sizes {
    SizeClass sums;
    std::map<int, std::uint64_t> by_rate;  ///< by its logarithm
  };
  struct Row {
    int ranks = 0, nodes = 0;
    std::map<int, Sizes> sizes;
    std::uint64_t stretch = 1;
    std::map<std::uint64_t, std::pair<std::uint64_t, Nanos>> stretches;
    std::map<std::uint32_t, std::pair<std::uint32_t, Nanos>> samples;  ///< numbers and times, by their lot
  };

  std::map<std::tuple<std::uint64_t, Operation, int>, Row> rows_;
};

}  // namespace gpupath::trace
