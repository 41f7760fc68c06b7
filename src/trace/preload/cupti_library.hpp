#pragma once

#include "nvidia/cupti.hpp"

namespace gpupath::trace {

/// Finds the CUPTI that goes with the program's CUDA. False if there is none, or it is too old.
bool load_cupti(nvidia::cupti::Functions& functions);

}  // namespace gpupath::trace
