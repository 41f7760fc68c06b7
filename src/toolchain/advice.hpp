#pragma once
// How this user, on this system, gets a package that is missing.

#include "toolchain/install.hpp"

namespace gpupath::toolchain {

/// Where there is no install of CUDA to add it to.
std::string how_to_install(const Package& package, const Search& search);
/// By whatever made that install: pip, conda or the system's package manager.
std::string how_to_add(const Package& package, const Install& install, std::optional<Version> cuda,
                       const Search& search);

/// The command that adds packages of one CUDA release to a conda environment; none if the install is not one.
std::optional<std::string> conda_install(const Install& install, const Words& names, std::optional<Version> cuda);

}  // namespace gpupath::toolchain
