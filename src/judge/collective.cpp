#include "judge/collective.hpp"

#include "judge/judge.hpp"

namespace gpupath::judge {

void judge_collective(Report& report) {
  for (auto& finding : nccl_transports(report)) report.findings.push_back(std::move(finding));
}

}  // namespace gpupath::judge
