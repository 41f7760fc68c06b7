#pragma once

#include "toolchain/build.hpp"
#include "toolchain/search.hpp"

namespace gpupath::toolchain {

/// Adds OpenCV from where OpenCV_DIR says, else from pkg-config, else from its own folders.
/// Throws a missing-input Failure.
void add_opencv(Build& build, const Search& search);

}  // namespace gpupath::toolchain
