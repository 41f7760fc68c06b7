#include "toolchain/host_compiler.hpp"

#include <map>

#include "toolchain/subprocess.hpp"

namespace gpupath::toolchain {
namespace {

/// From each release on, by NVIDIA's installation guides. It serves where the toolkit's own header does not say.
const std::map<Version, int> newest_gcc{{{11, 0}, 9},  {{11, 1}, 10}, {{11, 4}, 11}, {{12, 0}, 12},
                                        {{12, 4}, 13}, {{12, 8}, 14}, {{13, 0}, 15}};

std::optional<HostCompiler> identify(const Path& path, bool chosen, const Search& search) {
  const Outcome answer = run_program({path, "--version"}, search.environment, seconds_for_a_query);
  if (answer.status != 0) return std::nullopt;
  const std::string line = answer.output.substr(0, answer.output.find('\n'));
  if (const auto version = version_after(line, "clang version "))
    return HostCompiler{path, chosen, true, version->major};
  // GCC prints "NAME (PACKAGER) VERSION".
  const auto version = version_after(line, ") ");
  return version ? std::optional(HostCompiler{path, chosen, false, version->major}) : std::nullopt;
}

}  // namespace

std::optional<HostCompiler> find_host_compiler(const Install& install, const Search& search) {
  for (const char* variable : {"NVCC_CCBIN", "CUDAHOSTCXX", "CXX"}) {
    const std::string value = search.variable(variable);
    if (const auto path = search.program(is_folder(value) ? value + "/gcc" : value))
      return identify(*path, true, search);
  }
  // Debian's nvcc puts a compiler that it accepts first on PATH.
  Paths folders = expand(install.root, {"lib/nvidia-cuda-toolkit/bin"});
  append(folders, search.folders_in("PATH"));
  for (const Path& folder : folders) {
    for (const char* name : {"gcc", "g++"}) {
      if (is_file(folder / name)) return identify(folder / name, false, search);
    }
  }
  return std::nullopt;
}

std::optional<int> newest_supported(const HostCompiler& compiler, const Install& install, std::optional<Version> cuda) {
  const char* header = "crt/host_config.h";
  const auto folder = folder_with(install.include_folders, header);
  const std::string text = folder ? read_start(*folder / header) : "";
  if (compiler.clang) {
    const auto refused = version_after(text, "clang version must be less than ");
    return refused ? std::optional(refused->major - 1) : std::nullopt;
  }
  for (const char* marker : {"gcc versions later than ", "#if __GNUC__ > "}) {
    if (const auto stated = version_after(text, marker)) return stated->major;
  }
  if (!cuda || *cuda < newest_gcc.begin()->first || *cuda > newest_gcc.rbegin()->first) return std::nullopt;
  return std::prev(newest_gcc.upper_bound(*cuda))->second;
}

}  // namespace gpupath::toolchain
