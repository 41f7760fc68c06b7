#pragma once

#include <vector>

#include "model/machine.hpp"
#include "toolchain/install.hpp"

namespace gpupath::toolchain {

/// Chooses one CUDA install and adds `packages` from it, with the runtime where they need it.
/// Throws a missing-input Failure.
void add_cuda(Build& build, std::vector<const Package*> packages, const Search& search, const Machine& machine);

}  // namespace gpupath::toolchain
