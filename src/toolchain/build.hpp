#pragma once
// The answer: what was found, and what a build needs in order to use it.

#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"

namespace gpupath::toolchain {

using Words = std::vector<std::string>;

struct FoundPackage {
  std::string name;
  std::optional<std::string> version;
  std::string location;
  std::string found_by;

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("version", self.version);
    field("location", self.location);
    field("found_by", self.found_by);
  }
};

struct PassedOver {
  std::string location;
  std::optional<std::string> version;
  std::string reason;

  static void fields(auto& self, auto&& field) {
    field("location", self.location);
    field("version", self.version);
    field("reason", self.reason);
  }
};

struct Verification {
  bool built = false;
  bool ran = false;
  std::string detail;

  static void fields(auto& self, auto&& field) {
    field("built", self.built);
    field("ran", self.ran);
    field("detail", self.detail);
  }
};

/// A reason to think that nothing builds. Versions only suggest it, so the test program has the last word.
struct Doubt {
  Finding finding;
  bool strong = false;  ///< it stands unless the program builds
  Words signs;          ///< otherwise it stands if the compiler fails, and its output holds one of these
  std::string note;     ///< said where it does not stand
};

struct Build {
  std::vector<FoundPackage> packages;
  std::vector<PassedOver> passed_over;

  Words include_paths;
  Words library_paths;
  Words stub_paths;      ///< for linking only; they go last, as they also hold stubs of the real libraries
  Words runtime_paths;   ///< the rpath
  Words link_libraries;  ///< what follows -l: "cudart", or ":libcudart.so.13" where there is no unversioned name
  Words other_cflags;    ///< whatever else pkg-config gave
  Words other_libs;

  std::optional<std::string> cuda_root;
  Words cuda_parts;  ///< those that the build uses, of an install that has several folders
  std::optional<std::string> nvcc;
  std::optional<std::string> host_compiler;  ///< where the environment chose one for nvcc
  Words architectures;                       ///< as CMake spells them: "90-real", "90-virtual", "native"

  Words notes;
  Words unheeded;  ///< the notes on variables that were not followed, which a build must hear too
  std::vector<Doubt> doubts;
  Findings findings;
  std::optional<Verification> verification;
};

Words all_library_paths(const Build& build);
// One argument to a word, not yet quoted. GCC, Clang and nvcc all accept the first two.
Words cflags(const Build& build);
Words libs(const Build& build);
Words nvccflags(const Build& build);

/// A toolkit-mismatch finding about the build's CUDA install.
Finding toolkit_mismatch(const Build& build, Severity severity, std::string evidence, std::string cost,
                         std::string fix);
Verdict verdict_of(const Build& build);

}  // namespace gpupath::toolchain
