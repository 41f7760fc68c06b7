#pragma once

#include <map>
#include <optional>
#include <string>

#include "toolchain/files.hpp"

namespace gpupath::toolchain {

/// Where a search may look, and the environment of the programs that it asks.
struct Search {
  Paths prefixes;  ///< if there are any, nothing outside them is taken
  std::map<std::string, std::string> environment;
  Path system = "/";  ///< the root of the system's own folders

  /// Empty if it is not set.
  std::string variable(const std::string& name) const;
  /// The folders of a variable such as PATH.
  Paths folders_in(const std::string& name) const;
  /// A path as it is, or a bare name looked up on PATH.
  std::optional<Path> program(const std::string& name) const;
  bool allows(const Path& path) const;
  /// The folders that software is installed into: the prefixes or the system's, each with its usr, local and opt.
  Paths bases() const;
  /// Whether compiler, linker and loader look there unasked, so that no flag should name it.
  bool is_standard(const Path& folder) const;
};

/// A search of the whole machine, in this process's environment.
Search search_from_environment();

/// The library folders of an install that follows the system's layout.
Paths library_folders(const Path& root);

}  // namespace gpupath::toolchain
