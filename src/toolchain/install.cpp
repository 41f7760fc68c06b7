
#include "toolchain/install.hpp"
#include <fmt/core.h>
#include "toolchain/subprocess.hpp"

namespace gpupath::toolchain {
namespace {

bool is_stub_folder(const Path& folder) { return folder.filename() == "stubs" || real(folder).filename() == "stubs"; }

std::optional<Path> library_in(const Path& folder, std::string_view name) {
  Paths files = expand(folder, {fmt::format("lib{}.so", name), fmt::format("lib{}.so.[0-9]*", name)});
  std::erase_if(files, [](const Path& file) { return !is_file(file); });
  if (files.empty()) return std::nullopt;
  return std::ranges::min(files, {}, [](const Path& file) { return file.string().size(); });
}

/// Where NixOS keeps the driver. The loader does not look there unasked.
Paths nix_driver_folders(const Search& search) {
  const Path folder = search.system / "run/opengl-driver/lib";
  return library_in(folder, "cuda") ? Paths{folder} : Paths{};
}

/// The toolkit's stub links on any machine. Without one, the driver's own library serves.
std::optional<Path> find_driver_library(const Install& install, std::string_view name, const Search& search) {
  Paths folders = install.stub_folders;
  append(folders, nix_driver_folders(search));
  for (const Path& base : search.bases()) {
    append(folders, expand(base, {"lib/wsl/lib", "lib/*-linux-gnu/tegra", "lib/*-linux-gnu/nvidia"}));
    append(folders, library_folders(base));
    append(folders, expand(base, {"nvidia/lib64"}));
  }
  for (const Path& folder : folders) {
    if (auto library = library_in(folder, name)) return library;
  }
  return std::nullopt;
}

std::optional<Path> library_of(const Install& install, const Package& package, std::string_view name,
                               const Search& search) {
  return package.supplier == Supplier::driver ? find_driver_library(install, name, search)
                                              : find_library(install.library_folders, name);
}

}  // namespace

std::optional<Path> include_folder_of(const Install& install, const Package& package) {
  for (const auto header : package.headers) {
    if (auto folder = folder_with(install.include_folders, header)) return folder;
  }
  return std::nullopt;
}

std::optional<Path> header_of(const Install& install, const Package& package) {
  for (const auto header : package.headers) {
    if (const auto folder = folder_with(install.include_folders, header)) return *folder / header;
  }
  return std::nullopt;
}

std::optional<Path> find_library(const Paths& folders, std::string_view name) {
  for (const Path& folder : folders) {
    auto library = library_in(folder, name);
    if (library && !is_stub_folder(real(*library).parent_path())) return library;
  }
  return std::nullopt;
}

std::optional<std::string> shortfall(const Install& install, const Package& package, const Search& search) {
  if (!header_of(install, package)) return fmt::format("it has no {}", package.headers.front());
  for (const auto name : package.libraries) {
    const auto library = library_of(install, package, name, search);
    if (!library) {
      const bool is_static = folder_with(install.library_folders, fmt::format("lib{}_static.a", name)).has_value();
      return fmt::format("it has no lib{}.so{}", name, is_static ? ", only the static library" : "");
    }
    if (const auto processor = processor_of(*library); processor && processor != native_processor()) {
      return fmt::format("its lib{}.so is for {}, and this machine is {}", name, *processor, native_processor());
    }
  }
  return std::nullopt;
}

void add_include_folder(Build& build, const Path& folder, const Search& search) {
  if (!search.is_standard(folder)) add_once(build.include_paths, folder.string());
}

void add_library_folder(Build& build, const Path& folder, const Search& search) {
  if (search.is_standard(folder)) return;
  if (is_stub_folder(folder)) return add_once(build.stub_paths, folder.string());
  add_once(build.library_paths, folder.string());
  add_once(build.runtime_paths, folder.string());
}

std::string link_name(const Path& library) {
  return library.extension() == ".so" ? library.stem().string().substr(3) : ':' + library.filename().string();
}

void add_package(Build& build, const Install& install, const Package& package, const Search& search) {
  add_include_folder(build, *include_folder_of(install, package), search);
  for (const auto header : package.includes) {
    if (const auto folder = folder_with(install.include_folders, header)) add_include_folder(build, *folder, search);
  }
  for (const auto name : package.libraries) {
    const Path library = *library_of(install, package, name, search);
    const Path folder = library.parent_path();
    add_once(build.link_libraries, link_name(library));
    if (!processor_of(library)) build.notes.push_back(library.string() + " is not an ELF file, so it may be damaged.");
    if (package.supplier == Supplier::driver) {
      // The loader finds the driver by itself, wherever the program is taken.
      if (!search.is_standard(folder)) add_once(build.stub_paths, folder.string());
    } else if (install.runtime_folder) {
      add_once(build.library_paths, folder.string());
      const bool linked_there = library_in(*install.runtime_folder, name).has_value();
      add_once(build.runtime_paths, install.runtime_folder->string());
      if (!linked_there) add_once(build.runtime_paths, folder.string());
    } else {
      add_library_folder(build, folder, search);
    }
  }
  // nvcc links these into every program.
  for (const char* archive : {"libcudart_static.a", "libcudadevrt.a"}) {
    const auto folder =
        install.nvcc && package.name == "cuda" ? folder_with(install.library_folders, archive) : std::nullopt;
    if (folder && !search.is_standard(*folder)) add_once(build.library_paths, folder->string());
  }
  for (const Path& folder : nix_driver_folders(search)) add_once(build.runtime_paths, folder.string());
}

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
  // Fedora's packages once kept every header here. Elsewhere the folder is libcu++'s, and must stay off the path.
  if (is_file(part / "include/cuda/cuda_runtime.h"))
    append(install.include_folders, expand(part, {"include/cuda", "include/cuda/cccl"}));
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

Install join_parts(const Paths& parts, const Search& search) {
  Install whole{.root = parts.front(), .parts = parts};
  for (const Path& folder : parts) {
    const Install part = inspect(folder, search);
    if (!whole.nvcc && (part.nvcc || header_of(part, package_named("cuda")))) whole.root = folder;
    if (!whole.nvcc) whole.nvcc = part.nvcc;
    if (!whole.runtime_folder && find_library(part.library_folders, "cudart"))
      whole.runtime_folder = part.runtime_folder;
    append(whole.include_folders, part.include_folders);
    append(whole.library_folders, part.library_folders);
    append(whole.stub_folders, part.stub_folders);
  }
  return whole;
}

}  // namespace

std::vector<Install> installs_in(const SearchFolder& place, const Paths& roots, const Search& search) {
  std::vector<Install> installs;
  if (!place.parts.empty()) installs.push_back(join_parts(place.parts, search));
  for (const Path& root : roots) installs.push_back(inspect(root, search));
  return installs;
}

std::optional<Version> runtime_version(const Install& install) {
  for (const auto& [header, macro] : {std::pair{"cuda.h", "CUDA_VERSION"}, {"cuda_runtime_api.h", "CUDART_VERSION"}}) {
    const auto folder = folder_with(install.include_folders, header);
    const auto number = folder ? defined_number(read_start(*folder / header), macro) : std::nullopt;
    if (number) return Version{*number / 1000, *number % 1000 / 10};
  }
  return std::nullopt;
}

std::optional<Version> nvcc_version(const Install& install, const Search& search) {
  if (!install.nvcc) return std::nullopt;
  return version_after(run_program({*install.nvcc, "--version"}, search.environment, seconds_for_a_query).output,
                       "release ");
}

std::optional<Version> cuda_version(const Install& install, const Search& search) {
  if (const auto stated = runtime_version(install)) return stated;
  if (const auto listed = version_after(read_start(install.root / "version.json"), "\"version\"")) return listed;
  if (const auto stated = nvcc_version(install, search)) return stated;
  const auto runtime = find_library(install.library_folders, "cudart");
  return runtime ? version_after(real(*runtime).filename().string(), ".so.") : std::nullopt;
}

}  // namespace gpupath::toolchain
