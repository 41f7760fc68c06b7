#pragma once
// Made-up installs, as small folder trees under a temporary system root.

#include <elf.h>

#include "base/failure.hpp"
#include "temporary_tree.hpp"
#include "toolchain/find.hpp"
#include "toolchain/trial.hpp"

namespace gpupath::toolchain {

class Tree : public TemporaryTree {
 protected:
  Tree() { search.system = root; }

  std::string at(const std::string& path) const { return search.system / path; }

  void script(const std::string& path, const std::string& body) const {
    file(path, "#!/bin/sh\n" + body + '\n');
    permissions(Path(at(path)), std::filesystem::perms::owner_all);
  }

  void library(const std::string& path, bool foreign = false) const {
    const bool on_x86 = native_processor() == "x86_64";
    std::string header = ELFMAG + std::string(60, '\0');
    header[offsetof(Elf64_Ehdr, e_machine)] = static_cast<char>(on_x86 != foreign ? EM_X86_64 : EM_AARCH64);
    file(path, header);
  }

  void headers(const std::string& folder, int version) const {
    file(folder + "/cuda_runtime.h");
    file(folder + "/cuda.h", "#define CUDA_VERSION " + std::to_string(version) + '\n');
  }

  /// NVIDIA's own layout.
  void toolkit(const std::string& prefix, int version, const std::string& target = "x86_64-linux") const {
    script(prefix + "/bin/nvcc", "");
    headers(prefix + "/targets/" + target + "/include", version);
    library(prefix + "/targets/" + target + "/lib/libcudart.so");
  }

  Build find(const Words& packages = {"cuda"}, Trial trial = Trial::build_if_in_doubt) const {
    Build build = find_packages(packages, search, machine);
    try_build(build, search, trial);
    return build;
  }

  /// The message of the missing-input Failure.
  std::string missing(const Words& packages) const {
    try {
      find(packages);
    } catch (const Failure& failure) {
      EXPECT_EQ(failure.status(), Exit::missing_input);
      return failure.what();
    }
    return "it was found";
  }

  Search search;
  Machine machine;
};

inline testing::AssertionResult holds(const std::string& text, const std::string& piece) {
  return testing::AssertionResult(text.find(piece) != std::string::npos) << text;
}

}  // namespace gpupath::toolchain
