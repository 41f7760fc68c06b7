#pragma once
// Whether a toolkit suits the driver and the GPUs.

#include "model/machine.hpp"
#include "toolchain/install.hpp"

namespace gpupath::toolchain {

struct Toolkit {
  Install install;
  std::optional<Version> version;
  std::optional<Path> older_install;  ///< one that would suit the driver and the GPUs
};

/// False if nothing that this version builds can run on the machine. What is not known does not count against it.
bool can_run(Version toolkit, const Machine& machine);

/// Sets the architectures, and adds a toolkit-mismatch finding for each thing that does not fit.
void fit_to_machine(Build& build, const Toolkit& toolkit, const Search& search, const Machine& machine);

}  // namespace gpupath::toolchain
