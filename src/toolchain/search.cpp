
#include "toolchain/search.hpp"
#include <fmt/core.h>
#include <unistd.h>
#include "base/text.hpp"

namespace gpupath::toolchain {
namespace {

std::string multiarch() {
  return (native_processor() == "ppc64le" ? "powerpc64le" : std::string(native_processor())) + "-linux-gnu";
}

}  // namespace

std::string Search::variable(const std::string& name) const {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

Paths Search::folders_in(const std::string& name) const {
  const std::string list = variable(name);
  Paths folders;
  for (const auto entry : split(list, ':')) {
    if (!entry.empty()) add_once(folders, tidy(entry));
  }
  return folders;
}

std::optional<Path> Search::program(const std::string& name) const {
  const auto runs = [](const Path& path) { return is_file(path) && access(path.c_str(), X_OK) == 0; };
  if (name.find('/') != std::string::npos) return runs(name) ? std::optional(tidy(name)) : std::nullopt;
  for (const Path& folder : folders_in("PATH")) {
    if (runs(folder / name)) return folder / name;
  }
  return std::nullopt;
}

bool Search::allows(const Path& path) const {
  return prefixes.empty() ||
         std::ranges::any_of(prefixes, [&](const Path& prefix) { return lies_within(path, prefix); });
}

Paths Search::bases() const {
  if (prefixes.empty()) return expand(system, {"usr/local", "opt", "usr"});
  Paths all;
  for (const Path& prefix : prefixes) append(all, expand(prefix, {"", "usr/local", "local", "opt", "usr"}));
  return all;
}

bool Search::is_standard(const Path& folder) const {
  const Paths standard =
      expand(system, {"usr/include", "usr/lib", "usr/lib64", "usr/lib/" + multiarch(), "lib/" + multiarch()});
  return std::ranges::count(standard, real(folder), real) > 0;
}

Search search_from_environment() {
  Search search;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != std::string_view::npos) search.environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return search;
}

Paths library_folders(const Path& root) { return expand(root, {"lib64", "lib/" + multiarch(), "lib"}); }

namespace {

void add(std::vector<SearchFolder>& places, const Search& search, const SearchFolder& place) {
  const auto same = [&](const SearchFolder& other) {
    return other.folder == place.folder && other.parts == place.parts;
  };
  if (search.allows(place.folder) && std::ranges::none_of(places, same)) places.push_back(place);
}

std::optional<Path> runtime_header_in(const Path& folder) {
  const Paths headers = expand(folder, {"include/cuda_runtime.h", "targets/*/include/cuda_runtime.h"});
  return headers.empty() ? std::nullopt : std::optional(real(headers.front()));
}

/// Nix gives each part a folder of its own, and keeps headers and libraries apart. Folders that hold two runtimes are
/// no such parts, and are never mixed.
bool are_parts(const Paths& folders) {
  Paths runtimes;
  for (const Path& folder : folders) {
    if (const auto header = runtime_header_in(folder)) add_once(runtimes, *header);
  }
  return folders.size() > 1 && runtimes.size() <= 1;
}

/// A variable holds a folder, or a CMake list of them.
void add_variables(std::vector<SearchFolder>& places, const Search& search, const std::vector<std::string>& names,
                   Claim claim) {
  for (const auto& name : names) {
    const std::string value = search.variable(name);
    Paths folders;
    for (const auto entry : is_folder(value) ? std::vector<std::string_view>{value} : split(value, ';')) {
      if (!entry.empty() && search.allows(tidy(entry))) add_once(folders, tidy(entry));
    }
    if (are_parts(folders)) {
      add(places, search, {folders.front(), name, claim, folders});
    } else {
      for (const Path& folder : folders) add(places, search, {folder, name, claim});
    }
  }
}

void add_bases(std::vector<SearchFolder>& places, const Search& search) {
  const char* found_by = search.prefixes.empty() ? "a usual place" : "--prefix";
  // Beside a whole toolkit, the other prefixes are other installs.
  const auto is_whole = [](const Path& folder) { return is_file(folder / "bin/nvcc") && runtime_header_in(folder); };
  if (are_parts(search.prefixes) && std::ranges::none_of(search.prefixes, is_whole)) {
    add(places, search, {search.prefixes.front(), found_by, Claim::none, search.prefixes});
  }
  for (const Path& prefix : search.prefixes) add(places, search, {prefix, found_by});
  for (const Path& base : search.bases()) add(places, search, {base, found_by});
}

/// The nvcc that a link or a wrapper script leads to.
Path behind(const Path& nvcc) {
  const std::string script = read_start(nvcc, 1024);
  const auto start = script.starts_with("#!") ? script.find("exec /") : std::string::npos;
  if (start != std::string::npos) {
    const auto first = script.find('/', start);
    Path target = script.substr(first, script.find_first_of(" \n", first) - first);
    if (target.filename() == "nvcc") return target;
  }
  std::error_code ignored;
  return is_symlink(nvcc, ignored) || is_symlink(nvcc.parent_path(), ignored) ? real(nvcc) : nvcc;
}

void add_compiler(std::vector<SearchFolder>& places, const Search& search, const Path& nvcc, const char* by,
                  Claim claim) {
  const auto root_of = [](const Path& program) { return program.parent_path().parent_path(); };
  // Debian keeps the real compiler in a folder with no headers; the install is then the wrapper's.
  const Path inner = root_of(behind(nvcc));
  const bool whole = !expand(inner, {"include/cuda*.h", "targets/*/include"}).empty();
  add(places, search, {whole ? inner : root_of(nvcc), by, claim});
}

}  // namespace

std::vector<SearchFolder> cuda_places(const Search& search) {
  std::vector<SearchFolder> places;
  add_variables(places, search, {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR"},
                Claim::named);
  if (const auto nvcc = search.program(search.variable("CUDACXX"))) {
    add_compiler(places, search, *nvcc, "CUDACXX", Claim::named);
  }
  for (const Path& folder : search.folders_in("PATH")) {
    if (is_file(folder / "nvcc")) add_compiler(places, search, folder / "nvcc", "PATH", Claim::on_path);
  }
  add_variables(places, search, {"CONDA_PREFIX", "VIRTUAL_ENV", "NVHPC_ROOT"}, Claim::none);
  add_bases(places, search);
  for (const Path& folder : search.folders_in("PYTHONPATH")) add(places, search, {folder, "PYTHONPATH"});
  if (const auto python = search.program("python3")) {
    add(places, search, {python->parent_path().parent_path(), "python3 on PATH"});
  }
  if (const Path home = search.variable("HOME"); !home.empty()) add(places, search, {tidy(home / ".local"), "HOME"});
  return places;
}

Paths cuda_roots(const Path& place) {
  Paths roots;
  // The HPC SDK's compilers/ and cuda/ stand for the versioned toolkits beside them.
  if (is_folder(place.parent_path() / "math_libs")) roots = expand(place.parent_path(), {"cuda/[0-9]*"});
  if (place.filename() == "compilers") return roots;
  append(roots, expand(place, {"cuda/[0-9]*", "", "cuda", "cuda-*"}));
  for (const Path& release : expand(place, {"[0-9]*", "Linux_*/*", "hpc_sdk/Linux_*/*", "nvidia/hpc_sdk/Linux_*/*"})) {
    append(roots, expand(release, {"cuda/[0-9]*"}));
  }
  for (const Path& site : expand(place, {"", "*-packages", "lib/python3*/*-packages"})) {
    append(roots, expand(site, {"nvidia/cu[0-9]*", "nvidia"}));
  }
  append(roots, expand(place, {"cu[0-9]*"}));
  return roots;
}

Paths nccl_wheel_folders(const std::vector<SearchFolder>& places) {
  Paths folders;
  for (const SearchFolder& place : places) {
    for (const Path& root : cuda_roots(place.folder)) {
      if (is_file(root / "nccl/lib/libnccl.so.2")) add_once(folders, root / "nccl/lib");
    }
  }
  return folders;
}

std::vector<SearchFolder> plain_places(const Search& search, const std::vector<std::string>& variables) {
  std::vector<SearchFolder> places;
  add_variables(places, search, variables, Claim::named);
  add_variables(places, search, {"CONDA_PREFIX"}, Claim::none);
  for (const Path& folder : search.folders_in("CMAKE_PREFIX_PATH")) add(places, search, {folder, "CMAKE_PREFIX_PATH"});
  add_bases(places, search);
  return places;
}

void pass_over(Build& build, const SearchFolder& place, std::string_view what) {
  build.passed_over.push_back({place.folder, {}, fmt::format("{} names it, but it holds no {}", place.found_by, what)});
  build.notes.push_back(fmt::format("{} is {}{}, which holds no {}.", place.found_by, place.folder.string(),
                                    place.parts.empty() ? "" : ";...", what));
  build.unheeded.push_back(build.notes.back());
}

std::string describe(const std::vector<SearchFolder>& places) {
  std::vector<std::string> names;
  for (const SearchFolder& place : places) {
    for (const Path& folder : place.folders()) {
      add_once(names, folder.string() + (place.claim == Claim::none ? "" : " (" + place.found_by + ')'));
    }
  }
  return names.empty() ? "nothing" : join(names, ", ");
}

}  // namespace gpupath::toolchain
