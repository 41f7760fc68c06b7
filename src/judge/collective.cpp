#include "judge/judge.hpp"

namespace gpupath::judge {

void judge_collective(Report& /*report*/) {}

}  // namespace gpupath::judge
