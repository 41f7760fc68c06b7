#pragma once
// An install that pip made: which wheels it has, and the command that changes them.

#include <map>

#include "toolchain/install.hpp"

namespace gpupath::toolchain {

struct Wheels {
  Path site;                                    ///< the folder that holds nvidia/
  std::map<std::string, std::string> versions;  ///< of NVIDIA's wheels there, by name: "nvidia-nvvm", "13.0.88"

  std::optional<Version> version_of(const std::string& name) const;
  /// Whether another package, such as PyTorch, requires an exact version of the wheel.
  bool is_pinned(const std::string& name) const;
  /// The command that installs `requirements` here, in place of the wheels that they name.
  std::string pip_install(Words requirements) const;
};

/// None if pip did not make the install.
std::optional<Wheels> wheels_of(const Install& install);

/// The requirement for parts of one release, whose wheels have version numbers of their own.
std::string toolkit_requirement(std::string_view extras, std::optional<Version> cuda);

}  // namespace gpupath::toolchain
