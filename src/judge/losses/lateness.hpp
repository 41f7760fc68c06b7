#pragma once
// Which ranks the others wait for. A collective ends on all ranks together, so the rank that spends the least time in
// it came last.

#include <map>
#include <vector>

#include "judge/losses/teams.hpp"

namespace gpupath::judge {

struct Lateness {
  Member last{};          ///< or the team's first, if they take turns
  bool in_turns = false;  ///< no rank is late much more often than the others
  double seconds = 0;     ///< that the usual rank waited longer than the last
  double exposed = 0;     ///< of those, beside no other kernel
  // Of the operation in which it was latest.
  const Team* team = nullptr;
  std::vector<int> ranks;                 ///< the late ones
  std::size_t late_parts = 0, parts = 0;  ///< stretches, or samples if they take turns
  std::map<int, int> times_last;          ///< by rank, in those samples
};

/// One for each process that is late through no other's fault, and one for each set of ranks that take turns.
std::vector<Lateness> lateness_among(const Teams& teams);

}  // namespace gpupath::judge
