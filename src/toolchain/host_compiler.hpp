#pragma once

#include "toolchain/install.hpp"

namespace gpupath::toolchain {

struct HostCompiler {
  Path path;
  bool chosen = false;  ///< by the environment, so nvcc must be told
  bool clang = false;
  int major = 0;
};

/// The compiler that nvcc would hand host code to; none if it is missing, or neither GCC nor Clang.
std::optional<HostCompiler> find_host_compiler(const Install& install, const Search& search);

/// The last major version of that compiler that the toolkit accepts.
std::optional<int> newest_supported(const HostCompiler& compiler, const Install& install, std::optional<Version> cuda);

}  // namespace gpupath::toolchain
