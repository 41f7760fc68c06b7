#include "toolchain/install.hpp"

#include <fmt/core.h>

namespace gpupath::toolchain {
namespace {

bool is_stub_folder(const Path& folder) { return folder.filename() == "stubs" || real(folder).filename() == "stubs"; }

std::optional<Path> library_in(const Path& folder, std::string_view name) {
  Paths files = expand(folder, {fmt::format("lib{}.so", name), fmt::format("lib{}.so.[0-9]*", name)});
  std::erase_if(files, [](const Path& file) { return !is_file(file); });
  if (files.empty()) return std::nullopt;
  return std::ranges::min(files, {}, [](const Path& file) { return file.string().size(); });
}

/// The toolkit's stub links on any machine. Without one, the driver's own library serves.
std::optional<Path> find_driver_library(const Install& install, std::string_view name, const Search& search) {
  Paths folders = install.stub_folders;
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
    if (!library) return fmt::format("it has no lib{}.so", name);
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
  add_include_folder(build, header_of(install, package)->parent_path(), search);
  if (package.name == "cuda") {
    // The runtime's headers include these, which wheels and CUDA 13 keep in folders of their own.
    for (const char* needed : {"crt/host_config.h", "nv/target"}) {
      if (const auto folder = folder_with(install.include_folders, needed)) add_include_folder(build, *folder, search);
    }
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
}

}  // namespace gpupath::toolchain
