#include "toolchain/host_compiler.hpp"

#include <fmt/core.h>

#include <array>
#include <map>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "toolchain/quoting.hpp"
#include "toolchain/subprocess.hpp"

namespace gpupath::toolchain {
namespace {

/// From each release on, by NVIDIA's installation guides. It serves where the toolkit's own header does not say.
const std::map<Version, int> newest_gcc{{{11, 0}, 9},  {{11, 1}, 10}, {{11, 4}, 11}, {{12, 0}, 12},
                                        {{12, 4}, 13}, {{12, 8}, 14}, {{13, 0}, 15}};

/// Functions that glibc came to declare as noexcept, while CUDA's headers declared them without.
struct Clash {
  Version glibc;
  std::array<const char*, 2> functions;
  Version mended_in;
};
constexpr std::array clashes{Clash{{2, 41}, {"cospi", "sinpi"}, {13, 0}}, Clash{{2, 42}, {"rsqrt"}, {13, 2}}};

/// nvcc adds these to its command line. The last -ccbin wins, so the first of them that has one decides.
constexpr std::array flag_variables{"NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"};

struct HostChoice {
  std::optional<Path> path;  ///< none if there is no such program
  std::string variable;      ///< empty for nvcc's default
  std::string value;

  bool in_flags() const { return variable.ends_with("_FLAGS"); }
  std::string how_to_change(const std::string& compiler) const {
    return in_flags() ? fmt::format("set -ccbin {} in {}", compiler, variable) : "set NVCC_CCBIN=" + compiler;
  }
};

std::string ccbin_in(const Words& flags) {
  std::string value;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    for (const std::string option : {"-ccbin", "--compiler-bindir"}) {
      if (flags[i] == option && i + 1 < flags.size()) value = flags[i + 1];
      if (flags[i].starts_with(option + '=')) value = flags[i].substr(option.size() + 1);
    }
  }
  return value;
}

HostChoice choose_host(const Install& install, const Search& search) {
  const auto named = [&](const char* variable, const std::string& value) {
    return HostChoice{search.program(is_folder(value) ? value + "/gcc" : value), variable, value};
  };
  for (const char* variable : flag_variables) {
    if (const auto value = ccbin_in(shell_words(search.variable(variable))); !value.empty())
      return named(variable, value);
  }
  if (const auto value = search.variable("NVCC_CCBIN"); !value.empty()) return named("NVCC_CCBIN", value);
  // nvcc does not read these, and they may hold a whole command, such as "ccache g++".
  for (const char* variable : {"CUDAHOSTCXX", "CXX"}) {
    if (auto choice = named(variable, search.variable(variable)); choice.path) return choice;
  }
  // Debian's nvcc puts a compiler that it accepts first on PATH.
  Paths folders = expand(install.root, {"lib/nvidia-cuda-toolkit/bin"});
  append(folders, search.folders_in("PATH"));
  for (const Path& folder : folders) {
    for (const char* name : {"gcc", "g++"}) {
      if (is_file(folder / name)) return {folder / name};
    }
  }
  return {};
}

struct HostRelease {
  bool clang = false;
  int major = 0;
};

/// None if it is neither GCC nor Clang.
std::optional<HostRelease> identify(const Path& compiler, const Search& search) {
  const Outcome answer = run_program({compiler, "--version"}, search.environment, seconds_for_a_query);
  if (answer.status != 0) return std::nullopt;
  const std::string line = answer.output.substr(0, answer.output.find('\n'));
  if (const auto version = version_after(line, "clang version ")) return HostRelease{true, version->major};
  // GCC prints "NAME (PACKAGER) VERSION".
  const auto version = version_after(line, ") ");
  return version ? std::optional(HostRelease{false, version->major}) : std::nullopt;
}

std::optional<int> newest_supported(bool clang, const Install& install, std::optional<Version> cuda) {
  const char* header = "crt/host_config.h";
  const auto folder = folder_with(install.include_folders, header);
  const std::string text = folder ? read_start(*folder / header) : "";
  if (clang) {
    const auto refused = version_after(text, "clang version must be less than ");
    return refused ? std::optional(refused->major - 1) : std::nullopt;
  }
  for (const char* marker : {"gcc versions later than ", "#if __GNUC__ > "}) {
    if (const auto stated = version_after(text, marker)) return stated->major;
  }
  if (!cuda || *cuda < newest_gcc.begin()->first || *cuda > newest_gcc.rbegin()->first) return std::nullopt;
  return std::prev(newest_gcc.upper_bound(*cuda))->second;
}

void check_age(Build& build, const HostChoice& choice, HostRelease release, int newest, const Search& search) {
  const auto waived = [&](const char* name) {
    return search.variable(name).find("-allow-unsupported-compiler") != npos;
  };
  if (release.major <= newest || std::ranges::any_of(flag_variables, waived)) return;
  const auto name_for = [&](int major) { return fmt::format("{}-{}", release.clang ? "clang++" : "g++", major); };
  std::string fix =
      fmt::format("install {} and {}, or use a newer CUDA", name_for(newest), choice.how_to_change(name_for(newest)));
  for (int major = 1; major <= newest; ++major) {
    if (const auto path = search.program(name_for(major))) fix = choice.how_to_change(*path);
  }
  const auto evidence = fmt::format("{} is {} {}, and this toolkit accepts {} at most.", choice.path->string(),
                                    release.clang ? "Clang" : "GCC", release.major, newest);
  build.doubts.push_back(
      {.finding = toolkit_mismatch(build, Severity::fault, evidence,
                                   "nvcc stops at the first header, calling the compiler unsupported", fix),
       .strong = true});
}

/// The compiler is asked, as it may have headers of its own: conda's has.
std::optional<Version> glibc_of(const Path& compiler, const Search& search) {
  const Outcome macros = run_program({compiler, "-E", "-dM", "-xc++", "-include", "features.h", "/dev/null"},
                                     search.environment, seconds_for_a_query);
  const auto major = defined_number(macros.output, "__GLIBC__");
  const auto minor = defined_number(macros.output, "__GLIBC_MINOR__");
  return major && minor ? std::optional(Version{*major, *minor}) : std::nullopt;
}

/// The header is read, and not CUDA's version, because distributions and users patch it.
void check_glibc(Build& build, const Path& compiler, const Install& install, const Search& search) {
  const auto folder = folder_with(install.include_folders, "crt/math_functions.h");
  const auto glibc = folder ? glibc_of(compiler, search) : std::nullopt;
  if (!glibc || *glibc < clashes.front().glibc) return;
  const Path header = real(*folder / "crt/math_functions.h");
  const std::string text = read_start(header, os::whole_file);
  Words functions;
  Version needed;
  for (const Clash& clash : clashes) {
    for (const char* function : clash.functions) {
      if (function == nullptr || *glibc < clash.glibc || text.find(fmt::format(" {}(double x);", function)) == npos)
        continue;
      functions.emplace_back(function);
      needed = clash.mended_in;
    }
  }
  if (functions.empty()) return;
  const auto evidence =
      fmt::format("{} uses the headers of glibc {}, which declare {} otherwise than this toolkit's do.",
                  compiler.string(), glibc->text(), join(functions, " and "));
  const auto fix = fmt::format(
      R"(use CUDA {} or newer, or have the toolkit's owner run `sed -i -E 's/( ({})f?\((double|float) x\));/\1 noexcept(true);/' {}`. Another GCC does not help)",
      needed.text(), join(functions, "|"), in_quotes(header));
  build.doubts.push_back(
      {.finding = toolkit_mismatch(build, Severity::fault, evidence, "no .cu file compiles", fix), .strong = true});
}

}  // namespace

void check_host_compiler(Build& build, const Install& install, std::optional<Version> cuda, const Search& search) {
  const HostChoice choice = choose_host(install, search);
  if (!choice.path) {
    const bool named = !choice.variable.empty();
    const auto evidence =
        named ? fmt::format("{} names the host compiler {}, which is not there.", choice.variable, choice.value)
              : "nvcc needs a host compiler, and there is no gcc on PATH.";
    build.doubts.push_back({.finding = toolkit_mismatch(build, Severity::fault, evidence, "nvcc compiles nothing",
                                                        "install it, or " + choice.how_to_change("COMPILER")),
                            .signs = {"No such file", "host compiler"}});
    return;
  }
  const auto release = identify(*choice.path, search);
  if (!release) return;
  // A second -ccbin would override the user's.
  if (!choice.variable.empty() && !choice.in_flags()) build.host_compiler = *choice.path;
  if (const auto newest = newest_supported(release->clang, install, cuda))
    check_age(build, choice, *release, *newest, search);
  check_glibc(build, *choice.path, install, search);
}

}  // namespace gpupath::toolchain
