#include "toolchain/find.hpp"

#include "toolchain/cuda.hpp"
#include "toolchain/opencv.hpp"
#include "toolchain/packages.hpp"

namespace gpupath::toolchain {

Build find_packages(const Words& names, const Search& search, const Machine& machine) {
  std::vector<const Package*> packages;
  for (const auto& name : names) add_once(packages, &package_named(name));
  const bool wants_opencv = std::erase(packages, &package_named("opencv")) > 0;

  Build build;
  if (!packages.empty()) add_cuda(build, packages, search, machine);
  if (wants_opencv) add_opencv(build, search, !packages.empty());
  for (const Path& folder : search.folders_in("LD_LIBRARY_PATH")) {
    if (folder.filename() != "stubs") continue;
    build.notes.push_back("Take " + folder.string() +
                          " out of LD_LIBRARY_PATH: stubs are for linking, and cannot run.");
  }
  return build;
}

}  // namespace gpupath::toolchain
