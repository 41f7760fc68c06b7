#include "judge/judge.hpp"

namespace gpupath::judge {

void judge_storage(Report& /*report*/) {}

}  // namespace gpupath::judge
