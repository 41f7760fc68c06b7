#include "toolchain/parts.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "toolchain/advice.hpp"
#include "toolchain/wheels.hpp"

namespace gpupath::toolchain {
namespace {

struct Parts {
  std::optional<Version> nvcc, nvvm, crt, runtime;
  bool lacks_nvvm = false;
  bool lacks_crt = false;
  bool lacks_cccl = false;

  /// As "nvcc 13.0, nvvm 13.5"; empty if they agree.
  std::string differences() const {
    Words named;
    std::vector<Version> distinct;
    for (const auto& [name, version] : {std::pair{"nvcc", nvcc}, {"nvvm", nvvm}, {"crt", crt}, {"runtime", runtime}}) {
      if (!version) continue;
      named.push_back(fmt::format("{} {}", name, version->text()));
      add_once(distinct, *version);
    }
    return distinct.size() > 1 ? join(named, ", ") : "";
  }

  /// ptxas refuses the PTX of a later nvvm, and from CUDA 13 CCCL refuses a runtime of another release than nvcc's.
  /// Of the other mixes some build, and some do not.
  bool cannot_build() const {
    return lacks_nvvm || (nvcc && (nvvm > nvcc || (runtime && runtime != nvcc && nvcc->major >= 13)));
  }
};

Parts parts_of(const Install& install, const std::optional<Wheels>& wheels, const Search& search) {
  Parts parts{.nvcc = nvcc_version(install, search), .runtime = runtime_version(install)};
  if (wheels && install.nvcc) {
    parts.nvvm = wheels->version_of("nvidia-nvvm");
    parts.crt = wheels->version_of("nvidia-cuda-crt");
    parts.lacks_nvvm = !is_file(install.root / "nvvm/bin/cicc");
  }
  parts.lacks_crt = !folder_with(install.include_folders, "crt/host_config.h");
  parts.lacks_cccl = !header_of(install, package_named("cccl")) && parts.runtime >= Version{11, 0};
  return parts;
}

/// The older of compiler and runtime, as the newer is most often one that pip chose. A runtime that is pinned stays.
std::optional<Version> release_to_keep(const Parts& parts, const std::optional<Wheels>& wheels) {
  if (!parts.nvcc || !parts.runtime) return parts.nvcc ? parts.nvcc : parts.runtime;
  return parts.runtime < parts.nvcc || (wheels && wheels->is_pinned("nvidia-cuda-runtime")) ? parts.runtime
                                                                                            : parts.nvcc;
}

std::string pip_mend(const Parts& parts, const Wheels& wheels, Version release) {
  Words requirements;
  const auto pin = [&](const char* name) { requirements.push_back(fmt::format("{}=={}.*", name, release.text())); };
  if (parts.nvcc) {
    for (const char* name : {"nvidia-cuda-nvcc", "nvidia-nvvm", "nvidia-cuda-crt"}) pin(name);
    if (parts.runtime != release) pin("nvidia-cuda-runtime");
  } else if (parts.lacks_crt) {
    pin(release.major >= 13   ? "nvidia-cuda-crt"
        : release.major == 12 ? "nvidia-cuda-nvcc-cu12"
                              : "nvidia-cuda-nvcc-cu11");
  }
  if (parts.lacks_cccl) requirements.push_back(toolkit_requirement("cccl", release));
  return wheels.pip_install(requirements);
}

std::string mend(const Parts& parts, const Install& install, const std::optional<Wheels>& wheels,
                 const Search& search) {
  const auto release = release_to_keep(parts, wheels);
  const auto command = wheels && release
                           ? pip_mend(parts, *wheels, *release)
                           : conda_install(install, {"cuda-nvcc", "cuda-cudart-dev", "cuda-cccl"}, release);
  if (command) return "run `" + *command + '`';
  if (!parts.differences().empty())
    return "install the compiler and the runtime of one release, or name another install with CUDA_HOME or --prefix";
  return how_to_add(package_named(parts.lacks_crt ? "cuda" : "cccl"), install, release, search);
}

}  // namespace

void check_parts(Build& build, const Install& install, const Search& search) {
  if (std::ranges::count(build.packages, "cuda", &FoundPackage::name) == 0) return;
  const auto wheels = wheels_of(install);
  const Parts parts = parts_of(install, wheels, search);

  Doubt doubt{.strong = parts.cannot_build()};
  Words evidence;
  if (const auto differences = parts.differences(); !differences.empty()) {
    evidence.push_back(fmt::format("The toolkit's parts are of different releases: {}.", differences));
    doubt.note = evidence.back();
    doubt.signs = {"cudafe1.stub.c", "invalid option", "Unsupported .version", "headers are incompatible", "crt/"};
  }
  Words missing;
  if (parts.lacks_nvvm) missing.emplace_back("nvvm");
  if (parts.lacks_crt) {
    missing.emplace_back("the crt headers");
    doubt.signs.emplace_back("crt/host_");
  }
  if (parts.lacks_cccl) {
    missing.emplace_back("CCCL (Thrust, CUB, libcu++)");
    append(doubt.signs, {"cuda/std/", "nv/target"});
  }
  if (!missing.empty()) evidence.push_back(fmt::format("The toolkit lacks {}.", join(missing, " and ")));
  if (evidence.empty()) return;
  const char* cost = parts.lacks_crt ? "nothing that includes cuda_runtime.h builds"
                     : parts.lacks_nvvm
                         ? "no kernel builds"
                         : "code that includes Thrust, CUB or libcu++ does not build, and other code may not";
  doubt.finding =
      toolkit_mismatch(build, Severity::fault, join(evidence, " "), cost, mend(parts, install, wheels, search));
  build.doubts.push_back(std::move(doubt));
}

}  // namespace gpupath::toolchain
