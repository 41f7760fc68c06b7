#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>
#include "toolchain/build.hpp"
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

/// How plainly the user asked for an install, from most to least.
enum class Claim {
  named,    ///< by a variable: it is used or the search fails
  on_path,  ///< it is used if it has what is wanted
  none,
};

/// A folder that may hold installs.
struct SearchFolder {
  Path folder;
  std::string found_by;
  Claim claim = Claim::none;
  Paths parts;  ///< if there are any, they make one install together, and `folder` is the first

  Paths folders() const { return parts.empty() ? Paths{folder} : parts; }
};

/// In order of preference.
std::vector<SearchFolder> cuda_places(const Search& search);
/// The roots of possible CUDA installs in a place, in order of preference.
Paths cuda_roots(const Path& place);
/// The folders of NCCL's wheel in the Python environments among `places`.
Paths nccl_wheel_folders(const std::vector<SearchFolder>& places);
/// The folders that `variables` name, those of an active conda environment, and the search's bases.
std::vector<SearchFolder> plain_places(const Search& search, const std::vector<std::string>& variables);

/// Records that a variable names a folder which does not hold `what`, so that another install is not taken in silence.
void pass_over(Build& build, const SearchFolder& place, std::string_view what);

/// The places, for a message.
std::string describe(const std::vector<SearchFolder>& places);

}  // namespace gpupath::toolchain
