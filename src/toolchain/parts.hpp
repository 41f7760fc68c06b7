#pragma once
// Whether a toolkit is whole, and of one release. pip lets each part have a version of its own.

#include "toolchain/install.hpp"

namespace gpupath::toolchain {

/// Adds one doubt for all the parts that differ or are missing, so that one command mends them.
void check_parts(Build& build, const Install& install, const Search& search);

}  // namespace gpupath::toolchain
