#pragma once

#include "model/machine.hpp"

namespace gpupath::nvidia {

/// The little that a build needs to know, read quickly: the driver's CUDA version and each GPU's compute capability.
Machine driver_facts();

}  // namespace gpupath::nvidia
