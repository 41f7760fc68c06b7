#pragma once
// The test of the flags: a tiny program that uses each package, and launches a kernel where there is an nvcc.

#include "toolchain/build.hpp"
#include "toolchain/search.hpp"

namespace gpupath::toolchain {

enum class Trial { build_if_in_doubt, build_only, build_and_run };

/// Records how the program fared, and turns the doubts that stand into findings. A failure that none of them explains
/// is verify-failed.
void try_build(Build& build, const Search& search, Trial trial);

}  // namespace gpupath::toolchain
