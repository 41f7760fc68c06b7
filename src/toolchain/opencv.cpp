#include "toolchain/opencv.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "toolchain/advice.hpp"
#include "toolchain/install.hpp"
#include "toolchain/quoting.hpp"
#include "toolchain/search.hpp"
#include "toolchain/subprocess.hpp"

namespace gpupath::toolchain {
namespace {

struct OpenCv {
  FoundPackage package;
  Words flags;  ///< as pkg-config would give them
  Paths includes;
  std::string obstacle;  ///< why no program can be built with it
  bool named = false;

  /// The real opencv2 folder, which tells installs apart; none if it is gone.
  std::optional<Path> headers() const {
    for (const Path& folder : includes) {
      if (!expand(folder, {"opencv2/*"}).empty()) return real(folder / "opencv2");
    }
    return std::nullopt;
  }
  std::string header(const std::string& name) const {
    const auto folder = folder_with(includes, name);
    return folder ? read_start(*folder / name) : "";
  }
  bool has_cuda() const { return header("opencv2/opencv_modules.hpp").find("#define HAVE_OPENCV_CUDA") != npos; }
};

std::optional<Path> core_library(const Paths& folders) {
  const auto all_in_one = find_library(folders, "opencv_world");
  return all_in_one ? all_in_one : find_library(folders, "opencv_core");
}

bool is_static(const Paths& folders) {
  return !core_library(folders) &&
         (folder_with(folders, "libopencv_core.a") || folder_with(folders, "libopencv_world.a"));
}

/// A build folder that was never installed leaves the headers with each module's source. Its CMake file lists them.
Paths build_tree_includes(const Path& root) {
  if (!is_file(root / "opencv2/opencv_modules.hpp")) return {};
  const std::string config = read_start(root / "OpenCVConfig.cmake");
  Paths folders;
  for (const auto line : split(config, '\n')) {
    const auto start = line.find("OpenCV_INCLUDE_DIRS \"/");
    if (start == npos || !line.starts_with("set(")) continue;
    const auto list = line.substr(line.find('"', start));
    for (const auto& folder : shell_words(list.substr(0, list.rfind(')')))) folders.emplace_back(folder);
  }
  return folders.empty() ? Paths{root} : folders;
}

void link_modules(OpenCv& found, const Path& core) {
  found.flags.push_back("-L" + core.parent_path().string());
  const bool all_in_one = core.filename().string().starts_with("libopencv_world");
  for (const Path& file : all_in_one ? Paths{} : expand(core.parent_path(), {"libopencv_*.so*"})) {
    const std::string name = file.filename();
    const auto module = find_library({file.parent_path()}, name.substr(3, name.find('.') - 3));
    // The Java binding is no C++ module, and needs a virtual machine.
    if (module && module != core && !name.starts_with("libopencv_java"))
      add_once(found.flags, "-l" + link_name(*module));
  }
  found.flags.push_back("-l" + link_name(core));
}

std::optional<OpenCv> from_folders(const Path& root, const SearchFolder& place) {
  OpenCv found{.package = {"opencv", {}, root, place.found_by},
               .includes = build_tree_includes(root),
               .named = place.claim == Claim::named};
  const bool build_tree = !found.includes.empty();
  for (const Path& folder : expand(root, {"include/opencv[0-9]", "include"})) {
    if (found.includes.empty() && !expand(folder, {"opencv2/*"}).empty()) found.includes = {folder};
  }
  if (found.includes.empty()) return std::nullopt;

  const std::string numbers = found.header("opencv2/core/version.hpp");
  if (const auto major = defined_number(numbers, "CV_VERSION_MAJOR")) {
    found.package.version = fmt::format("{}.{}.{}", *major, defined_number(numbers, "CV_VERSION_MINOR").value_or(0),
                                        defined_number(numbers, "CV_VERSION_REVISION").value_or(0));
  }
  for (const Path& folder : found.includes) found.flags.push_back("-I" + folder.string());
  if (build_tree && numbers.empty()) {
    found.obstacle = "it is a build folder whose source is gone; restore it and run `cmake --install`";
  } else if (const auto core = core_library(library_folders(root))) {
    link_modules(found, *core);
  } else if (is_static(library_folders(root))) {
    found.obstacle =
        "it is static, and has no .pc file to say what it must be linked with; build and install it with "
        "-DOPENCV_GENERATE_PKGCONFIG=ON or -DBUILD_SHARED_LIBS=ON, or use CMake's find_package(OpenCV)";
  } else {
    found.obstacle = build_tree ? "it is a build folder with no libopencv_core.so yet; run `cmake --build` on it"
                                : "it has no libopencv_core.so";
  }
  return found;
}

Paths folders_after(std::string_view option, const Words& flags) {
  Paths folders;
  for (const auto& flag : flags) {
    if (flag.starts_with(option)) folders.emplace_back(flag.substr(option.size()));
  }
  return folders;
}

/// With `roots`, only the .pc files of those installs count.
std::optional<OpenCv> from_pkg_config(const Search& search, const Paths& roots) {
  const auto program =
      search.program(search.variable("PKG_CONFIG").empty() ? "pkg-config" : search.variable("PKG_CONFIG"));
  if (!program) return std::nullopt;
  auto environment = search.environment;
  if (!roots.empty()) {
    Words folders;
    for (const Path& base : roots) {
      for (const Path& folder : expand(base, {"lib*/pkgconfig", "lib/*/pkgconfig", "share/pkgconfig"})) {
        folders.push_back(folder);
      }
    }
    if (folders.empty()) return std::nullopt;
    environment["PKG_CONFIG_LIBDIR"] = join(folders, ":");
    environment.erase("PKG_CONFIG_PATH");
  }
  for (const char* name : {"opencv5", "opencv4", "opencv"}) {
    const Outcome flags = run_program({*program, "--cflags", "--libs", name}, environment, seconds_for_a_query);
    if (flags.status != 0) continue;
    const auto ask = [&](Words question) {
      question.insert(question.begin(), {*program, name});
      return std::string(trim(run_program(question, environment, seconds_for_a_query).output));
    };
    const Path folder = join(shell_words(ask({"--variable=pcfiledir"})), " ");
    OpenCv found{.package = {"opencv", ask({"--modversion"}), folder / (name + std::string(".pc")), "pkg-config"},
                 .flags = shell_words(flags.output)};
    Paths libraries = folders_after("-L", found.flags);
    libraries.push_back(folder.parent_path());
    if (is_static(libraries)) found.flags = shell_words(ask({"--static", "--cflags", "--libs"}));
    found.includes = folders_after("-I", found.flags);
    if (found.includes.empty()) found.includes = {search.system / "usr/include"};
    if (!found.headers()) found.obstacle = "its folders hold no OpenCV headers";
    return found;
  }
  return std::nullopt;
}

/// OpenCV_DIR names the folder of OpenCV's CMake files, which lies up to four levels inside the install.
Paths roots_in(const SearchFolder& place) {
  Paths roots;
  for (const Path& folder : place.folders()) append(roots, expand(folder, {"", "[oO]pen[cC][vV]*"}));
  if (!build_tree_includes(place.folder).empty()) return roots;
  Path above = place.folder;
  for (int level = 0; place.claim == Claim::named && level < 4 && above.filename() != ""; ++level) {
    const bool inside =
        above.string().find("/lib") != std::string::npos || above.string().find("/share") != std::string::npos;
    if (inside) roots.push_back(above = above.parent_path());
  }
  return roots;
}

void add_flags(Build& build, const Words& flags, const Search& search) {
  for (const auto& flag : flags) {
    if (flag.starts_with("-I")) {
      add_include_folder(build, tidy(flag.substr(2)), search);
    } else if (flag.starts_with("-L")) {
      add_library_folder(build, tidy(flag.substr(2)), search);
    } else if (flag.starts_with("-l")) {
      add_once(build.link_libraries, flag.substr(2));
    } else if (flag == "-pthread") {
      // nvcc takes neither this nor -Wl.
      add_once(build.link_libraries, std::string("pthread"));
    } else if (flag.find("-rpath") != npos) {
      continue;
    } else if (flag.starts_with("-Wl,")) {
      for (const auto option : split(std::string_view(flag).substr(4), ','))
        append(build.other_libs, {"-Xlinker", std::string(option)});
    } else {
      add_once(flag.starts_with("-D") ? build.other_cflags : build.other_libs, flag);
    }
  }
}

std::vector<OpenCv> find_installs(Build& build, const std::vector<SearchFolder>& places, const Search& search) {
  std::vector<OpenCv> installs;
  if (auto listed = from_pkg_config(search, search.prefixes.empty() ? Paths{} : search.bases()))
    installs.push_back(std::move(*listed));
  for (const SearchFolder& place : places) {
    bool holds_opencv = false;
    for (const Path& root : roots_in(place)) {
      auto found = search.allows(root) ? from_folders(root, place) : std::nullopt;
      if (!found) continue;
      holds_opencv = true;
      // A static install's own .pc file says what else it needs, even where pkg-config would not look for it.
      if (const auto listed = found->obstacle.empty() ? std::nullopt : from_pkg_config(search, {root})) {
        found->flags = listed->flags;
        found->obstacle = listed->obstacle;
      }
      const auto same = std::ranges::find(installs, found->headers(), &OpenCv::headers);
      if (same == installs.end()) {
        installs.push_back(std::move(*found));
      } else {
        same->named = same->named || found->named;
      }
    }
    if (!holds_opencv && place.claim == Claim::named) pass_over(build, place, "OpenCV");
  }
  return installs;
}

std::string why_not(const OpenCv& other, const OpenCv& chosen, bool with_cuda) {
  if (!other.obstacle.empty()) return other.obstacle;
  if (chosen.named && !other.named) return "the environment names another";
  return with_cuda && chosen.has_cuda() && !other.has_cuda() ? "it has no CUDA modules"
                                                             : "it comes later in the search";
}

}  // namespace

void add_opencv(Build& build, const Search& search, bool with_cuda) {
  const auto places = plain_places(search, {"OpenCV_DIR", "OPENCV_DIR", "OpenCV_ROOT"});
  const auto installs = find_installs(build, places, search);
  // A named install that cannot be used fails the search, so that no build changes its OpenCV unasked.
  const auto chosen = std::ranges::min_element(installs, {}, [&](const OpenCv& each) {
    return std::tuple(!each.named, !each.obstacle.empty(), with_cuda && !each.has_cuda());
  });
  if (chosen == installs.end()) {
    throw Failure(Exit::missing_input, fmt::format("opencv was not found; searched pkg-config, {}; {}",
                                                   describe(places), how_to_install(package_named("opencv"), search)));
  }
  if (!chosen->obstacle.empty()) {
    throw Failure(Exit::missing_input,
                  fmt::format("the OpenCV at {} ({}) cannot be used: {}. For another, {}", chosen->package.location,
                              chosen->package.found_by, chosen->obstacle,
                              chosen->named ? "unset that variable" : how_to_install(package_named("opencv"), search)));
  }
  add_flags(build, chosen->flags, search);
  build.packages.push_back(chosen->package);
  if (with_cuda) {
    build.notes.emplace_back(
        chosen->has_cuda()
            ? "This OpenCV has CUDA modules (cv::cuda)."
            : "This OpenCV has no CUDA modules, such as opencv2/cudaarithm.hpp; your own kernels do not need them. For "
              "cv::cuda, build OpenCV with opencv_contrib and -DWITH_CUDA=ON, and set OpenCV_DIR.");
  }
  for (const OpenCv& other : installs) {
    if (&other != &*chosen)
      build.passed_over.push_back({other.package.location, other.package.version, why_not(other, *chosen, with_cuda)});
  }
}

}  // namespace gpupath::toolchain
