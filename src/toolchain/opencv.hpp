#pragma once

#include "toolchain/build.hpp"
#include "toolchain/search.hpp"

namespace gpupath::toolchain {

/// Adds OpenCV from where OpenCV_DIR says, else from pkg-config, else from its own folders.
/// `with_cuda` prefers an install that has the CUDA modules, and says whether it has. Throws a missing-input Failure.
void add_opencv(Build& build, const Search& search, bool with_cuda);

}  // namespace gpupath::toolchain
