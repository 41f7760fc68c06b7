#pragma once

#include "model/machine.hpp"
#include "toolchain/build.hpp"
#include "toolchain/search.hpp"

namespace gpupath::toolchain {

/// Finds the named packages. Of `machine` it reads the driver's CUDA version and the GPUs' compute capabilities.
/// Throws a missing-input Failure that lists the places searched, or a usage Failure for a name that it does not know.
/// It builds nothing: try_build settles the doubts that it leaves.
Build find_packages(const Words& names, const Search& search, const Machine& machine);

}  // namespace gpupath::toolchain
