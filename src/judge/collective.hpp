#pragma once
// The all-reduce rules.

#include "model/report.hpp"

namespace gpupath::judge {

/// What the channels in NCCL's log say of the paths that a job took.
Findings nccl_transports(const Report& report);

}  // namespace gpupath::judge
