// Where each kind of install keeps its files.

#include "toolchain/install.hpp"
#include "toolchain/subprocess.hpp"

namespace gpupath::toolchain {
namespace {

/// The folder under targets/ for this processor. Jetson and Arm servers share one, and differ in the folder's name.
std::optional<Path> native_target(const Path& root, const Search& search) {
  const bool jetson = is_file(search.system / "etc/nv_tegra_release");
  const std::string usual = native_processor() == "aarch64" && !jetson ? "sbsa" : std::string(native_processor());
  const Paths targets = expand(root, {"targets/" + usual + "-linux", "targets/*"});
  for (const Path& target : targets) {
    const auto runtime = find_library({target / "lib"}, "cudart");
    if (runtime && processor_of(*runtime).value_or(native_processor()) == native_processor()) return target;
  }
  return targets.empty() ? std::nullopt : std::optional(targets.front());
}

void add_folders(Install& install, const Path& part) {
  append(install.include_folders, expand(part, {"include", "include/cccl"}));
  for (const Path& folder : library_folders(part)) {
    install.library_folders.push_back(folder);
    append(install.stub_folders, expand(folder, {"stubs"}));
  }
}

/// The HPC SDK keeps the maths libraries and NCCL beside cuda/VERSION, under the same version.
Paths hpc_sdk_parts(const Path& root) {
  if (root.parent_path().filename() != "cuda") return {};
  const std::string version = root.filename();
  return expand(root.parent_path().parent_path(),
                {"math_libs/" + version, "comm_libs/" + version + "/nccl", "comm_libs/nccl"});
}

/// Wheels for CUDA 12 have a folder for each component. Later ones share cuNN, apart from NCCL and cuDNN.
Paths wheel_parts(const Path& root) {
  const auto is_shared = [](const Path& folder) {
    const std::string name = folder.filename();
    return name.starts_with("cu") && name.find_first_not_of("0123456789", 2) == std::string::npos;
  };
  if (root.parent_path().filename() == "nvidia" && is_shared(root))
    return expand(root.parent_path(), {"nccl", "cudnn"});
  if (root.filename() != "nvidia") return {};
  Paths parts = expand(root, {"*"});
  std::erase_if(parts, is_shared);
  return parts;
}

/// conda links every library from targets/ into lib/, and its libraries find each other there.
bool is_conda(const Path& root, const Search& search) {
  if (is_folder(root / "conda-meta") || search.folders_in("CONDA_PREFIX") == Paths{root}) return true;
  return is_folder(root / "targets") && !is_folder(root / "lib64") && find_library({root / "lib"}, "cudart");
}

}  // namespace

Install inspect(const Path& root, const Search& search) {
  Install install{.root = root};
  if (is_file(root / "bin/nvcc")) install.nvcc = root / "bin/nvcc";
  if (const auto target = native_target(root, search)) add_folders(install, *target);
  add_folders(install, root);
  for (const auto& parts : {expand(root, {"extras/CUPTI"}), hpc_sdk_parts(root), wheel_parts(root)}) {
    for (const Path& part : parts) add_folders(install, part);
  }
  if (is_conda(root, search)) install.runtime_folder = root / "lib";
  return install;
}

std::optional<Version> cuda_version(const Install& install, const Search& search) {
  for (const auto& [header, macro] : {std::pair{"cuda.h", "CUDA_VERSION"}, {"cuda_runtime_api.h", "CUDART_VERSION"}}) {
    const auto folder = folder_with(install.include_folders, header);
    const auto number = folder ? defined_number(*folder / header, macro) : std::nullopt;
    if (number) return Version{*number / 1000, *number % 1000 / 10};
  }
  if (const auto listed = version_after(read_start(install.root / "version.json"), "\"version\"")) return listed;
  if (install.nvcc) {
    const Outcome answer = run_program({*install.nvcc, "--version"}, search.environment, seconds_for_a_query);
    if (const auto stated = version_after(answer.output, "release ")) return stated;
  }
  const auto runtime = find_library(install.library_folders, "cudart");
  return runtime ? version_after(real(*runtime).filename().string(), ".so.") : std::nullopt;
}

}  // namespace gpupath::toolchain
