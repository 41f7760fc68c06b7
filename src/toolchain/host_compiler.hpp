#pragma once
// Whether a toolkit suits the compiler that nvcc hands host code to, and that compiler's C library.

#include "toolchain/install.hpp"

namespace gpupath::toolchain {

/// Sets the host compiler where nvcc must be told of it, and adds a doubt for each thing that does not fit.
void check_host_compiler(Build& build, const Install& install, std::optional<Version> cuda, const Search& search);

}  // namespace gpupath::toolchain
