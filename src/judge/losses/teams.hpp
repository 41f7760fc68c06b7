#pragma once
// The ranks of a traced job, joined across processes and hosts by NCCL's sequence numbers.

#include <map>
#include <string>
#include <vector>

#include "model/trace.hpp"

namespace gpupath::judge {

struct Member {
  const Trace* trace;
  const RankSeries* series;
};
/// The ranks of one operation of one communicator.
using Team = std::vector<Member>;
/// By communicator and operation.
using Teams = std::map<std::pair<std::string, Operation>, Team>;
/// One for each member of a team.
using Times = std::vector<double>;

Teams teams_in(const std::vector<Trace>& traces);
/// For each stretch of sequence numbers that all members saw alike, their times in it.
std::vector<Times> common_stretches(const Team& team);
/// The same for each single collective that all of them kept.
std::vector<Times> common_samples(const Team& team);
/// Of the time in NCCL's kernels, the share beside which the usual rank computed nothing. 1 if that is not known.
double exposed_share_of(const Team& team);

}  // namespace gpupath::judge
