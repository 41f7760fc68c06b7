#pragma once
// One install of CUDA, or of a library that ships apart from it, whatever its layout.

#include <optional>
#include <string>

#include "toolchain/build.hpp"
#include "toolchain/files.hpp"
#include "toolchain/packages.hpp"
#include "toolchain/search.hpp"

namespace gpupath::toolchain {

struct Install {
  Path root;
  Paths parts;  ///< where it is made of several folders; `root` is then the compiler's, or the runtime's
  std::optional<Path> nvcc;
  Paths include_folders;  ///< each list in order of preference
  Paths library_folders;
  Paths stub_folders;
  std::optional<Path> runtime_folder;  ///< where its libraries are loaded from, if not where they are linked
};

/// What the place's parts make together, and then each of `roots` as an install.
std::vector<Install> installs_in(const SearchFolder& place, const Paths& roots, const Search& search);
/// As the runtime's headers state it.
std::optional<Version> runtime_version(const Install& install);
std::optional<Version> nvcc_version(const Install& install, const Search& search);
/// The runtime's, or else whatever the install tells.
std::optional<Version> cuda_version(const Install& install, const Search& search);

/// The first of the package's headers that the install has.
std::optional<Path> header_of(const Install& install, const Package& package);
/// What -I must name for that header.
std::optional<Path> include_folder_of(const Install& install, const Package& package);
/// "libNAME.so", or else the shortest versioned name; never a stub.
std::optional<Path> find_library(const Paths& folders, std::string_view name);
/// Why the install cannot supply the package; none if it can.
std::optional<std::string> shortfall(const Install& install, const Package& package, const Search& search);

/// Adds the flags of a package that the install can supply.
void add_package(Build& build, const Install& install, const Package& package, const Search& search);
void add_include_folder(Build& build, const Path& folder, const Search& search);
/// For linking and, unless it holds stubs, for loading.
void add_library_folder(Build& build, const Path& folder, const Search& search);
/// What follows -l.
std::string link_name(const Path& library);

}  // namespace gpupath::toolchain
