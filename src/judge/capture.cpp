#include "judge/judge.hpp"

namespace gpupath::judge {

void judge_capture(Report& /*report*/) {}

}  // namespace gpupath::judge
