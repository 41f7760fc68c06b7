#include "toolchain/trial.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "toolchain/packages.hpp"
#include "toolchain/subprocess.hpp"

namespace gpupath::toolchain {
namespace {

constexpr double seconds_to_build = 180;
constexpr double seconds_to_run = 60;
constexpr int no_gpu_status = 77;

// CCCL's headers are the ones that hold the runtime's version against the compiler's.
constexpr const char* kernel_test = R"(
#if CUDART_VERSION >= 11000
#include <cuda/std/type_traits>
#endif
__global__ void answer(int* out) { *out = 42; }
static int run_kernel() {
  int gpus = 0, value = 0, *out = nullptr;
  cudaError_t error = cudaGetDeviceCount(&gpus);
  const bool no_gpu = error != cudaSuccess;
  if (!error) error = cudaMalloc(&out, sizeof value);
  if (!error) answer<<<1, 1>>>(out), error = cudaGetLastError();
  if (!error) error = cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost);
  if (value != 42) std::puts(error ? cudaGetErrorString(error) : "the kernel gave a wrong answer");
  return no_gpu ? 77 : value != 42;
}
)";

/// nvcc splits its arguments at commas, and hands them to a shell: a linker's bare, the others in double quotes.
constexpr const char* upsets_nvcc = "$`\"\\,\n";
constexpr const char* upsets_nvcc_linking = " \t;&|()<>";

class ScratchFolder {
 public:
  explicit ScratchFolder(const Search& search) {
    const Path named = tidy(search.variable("TMPDIR"));
    const bool usable = is_folder(search.variable("TMPDIR")) && named.string().find_first_of(upsets_nvcc) == npos;
    const Path parent = usable ? named : "/tmp";
    std::string name = parent / "gpupath-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw Failure(Exit::io_error,
                    fmt::format("cannot make a folder in {}: {}", parent.string(), std::strerror(errno)));
    }
    path = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  Path path;
};

bool has_kernel(const Build& build) {
  return build.nvcc && std::ranges::count(build.packages, "cuda", &FoundPackage::name) > 0;
}

/// Taking a function's address makes the linker and the loader find its library.
std::string source_for(const Build& build) {
  std::string includes = "#include <cstdio>\n";
  std::string uses;
  for (const auto& found : build.packages) {
    const Package& package = package_named(found.name);
    includes += fmt::format("#include <{}>\n", package.headers.front());
    if (!package.symbol.empty()) uses += fmt::format("  used = reinterpret_cast<void*>(&{});\n", package.symbol);
  }
  return fmt::format("{}{}void* volatile used;\nint main() {{\n{}  return {};\n}}\n", includes,
                     has_kernel(build) ? kernel_test : "", uses, has_kernel(build) ? "run_kernel()" : "0");
}

/// The language standard is the project's to choose, so a compiler's older default is no fault of the install.
bool needs_cxx17(const Build& build) {
  return std::ranges::any_of(build.packages, [](const FoundPackage& package) {
    return Version::parse(package.version.value_or("")) >= Version{package.name == "opencv" ? 5 : 13};
  });
}

/// nvcc is never tried with such a path, since its shell might run a part of it.
std::optional<Finding> path_that_upsets_nvcc(const Build& build) {
  Words paths{*build.nvcc};
  for (const Words& more : {build.include_paths, all_library_paths(build), build.runtime_paths}) append(paths, more);
  for (const auto& path : paths) {
    auto place = path.find_first_of(upsets_nvcc);
    if (place == npos && std::ranges::count(build.runtime_paths, path) > 0)
      place = path.find_first_of(upsets_nvcc_linking);
    if (place == npos) continue;
    return toolkit_mismatch(build, Severity::fault,
                            fmt::format("The path {} holds '{}', which nvcc cannot take.", path, path[place]),
                            "nvcc builds no program with these flags; GCC and Clang can",
                            "make a symbolic link with a plain name to the install, and pass it as --prefix");
  }
  return std::nullopt;
}

bool holds_any(std::string_view text, const Words& pieces) {
  return std::ranges::any_of(pieces, [&](const std::string& piece) { return text.find(piece) != npos; });
}

/// The first complaint, as the later ones follow from it.
std::string gist(const std::string& output) {
  const Words signs{"error:",    "error :",      "error #", "fatal ",
                    "not found", "No such file", "cannot ", "undefined reference"};
  for (const auto line : split(output, '\n')) {
    if (holds_any(line, signs)) return std::string(trim(line).substr(0, 400));
  }
  return std::string(trim(output).substr(0, 400));
}

/// `errors` is empty where the compiler gave no answer. Gives whether any doubt stood.
bool settle_doubts(Build& build, bool built, const std::string& errors) {
  bool any = false;
  for (Doubt& doubt : std::exchange(build.doubts, {})) {
    if (!built && (doubt.strong || holds_any(errors, doubt.signs))) {
      build.findings.push_back(std::move(doubt.finding));
      any = true;
    } else if (!doubt.note.empty()) {
      build.notes.push_back(doubt.note + (built ? " The test program built all the same." : ""));
    }
  }
  return any;
}

void fail(Build& build, bool built, const std::string& output, bool explained = false) {
  const char* detail = built ? "the test program built, and failed when run" : "the test program did not build";
  build.verification = {.built = built, .detail = detail};
  build.findings.push_back({.id = "verify-failed",
                            .severity = Severity::fault,
                            .evidence = fmt::format("With these flags {}: {}", detail, gist(output)),
                            .cost = "a real build would fail the same way",
                            .fix = explained ? "mend the mismatch first"
                                             : "mend what the message names, or choose another install with --prefix"});
}

/// Only one who asked for the program to run is owed a failure.
void give_up(Build& build, Trial trial, const std::string& why) {
  settle_doubts(build, false, "");
  if (trial == Trial::build_and_run) return fail(build, false, why);
  build.notes.push_back(fmt::format("No test program was built, so the flags are not checked: {}.", why));
}

void run_test(Build& build, const Path& program, const std::map<std::string, std::string>& environment) {
  const Outcome ran = run_program({program}, environment, seconds_to_run);
  if (ran.status == 0) {
    build.verification = {
        true, true, has_kernel(build) ? "compiled, linked, and ran a kernel on the GPU" : "compiled, linked and ran"};
  } else if (ran.status == no_gpu_status ||
             holds_any(ran.output, {"libcuda.so.1: cannot open", "libnvidia-ml.so.1: cannot open"})) {
    const std::string why = ran.status == no_gpu_status ? gist(ran.output) : "there is no NVIDIA driver";
    build.verification = {true, false, "compiled and linked; it could not use a GPU here: " + why};
  } else {
    fail(build, true, ran.output);
  }
}

void build_in(const Path& folder, const Path& compiler, Build& build, const Search& search, Trial trial) {
  const Path source = folder / (has_kernel(build) ? "verify.cu" : "verify.cpp");
  const Path program = folder / "verify";
  if (!(std::ofstream(source) << source_for(build) << std::flush)) {
    throw Failure(Exit::io_error,
                  fmt::format("cannot write in {}: {}", folder.parent_path().string(), std::strerror(errno)));
  }
  Words command{compiler, source, "-o", program};
  if (needs_cxx17(build)) command.emplace_back("-std=c++17");
  append(command, has_kernel(build) ? nvccflags(build) : cflags(build));
  append(command, libs(build));
  // nvcc would wait for the driver that was too slow for us.
  if (trial != Trial::build_and_run) std::erase(command, "-arch=native");
  auto environment = search.environment;
  environment["LC_ALL"] = "C";
  environment["TMPDIR"] = folder;
  environment["CUFILE_LOGFILE_PATH"] = folder / "cufile.log";
  Outcome built = run_program(command, environment, seconds_to_build);
  const std::string prefix = folder / "";
  for (auto place = built.output.find(prefix); place != npos; place = built.output.find(prefix, place)) {
    built.output.erase(place, prefix.size());
  }

  if (built.status == 0 && is_file(program)) {
    settle_doubts(build, true, "");
    if (trial == Trial::build_and_run) return run_test(build, program, environment);
    build.verification = {true, false,
                          has_kernel(build) ? "compiled and linked a kernel; --verify also runs it"
                                            : "compiled and linked; --verify also runs it"};
  } else if (built.status == 0) {
    give_up(build, trial, compiler.string() + " wrote no program");
  } else if (holds_any(built.output, {"did not finish within", "No space left on device", "Disk quota exceeded"})) {
    give_up(build, trial, gist(built.output));
  } else if (const bool explained = settle_doubts(build, false, built.output);
             explained && trial != Trial::build_and_run) {
    build.verification = {.detail = "the test program did not build: " + gist(built.output)};
  } else {
    fail(build, false, built.output, explained);
  }
}

}  // namespace

void try_build(Build& build, const Search& search, Trial trial) {
  if (const auto finding = has_kernel(build) ? path_that_upsets_nvcc(build) : std::nullopt) {
    build.findings.push_back(*finding);
    return give_up(build, trial, "nvcc cannot take a path");
  }
  if (trial == Trial::build_if_in_doubt && build.doubts.empty()) return;
  std::optional<Path> compiler =
      has_kernel(build) ? std::optional<Path>(*build.nvcc) : search.program(search.variable("CXX"));
  for (const char* name : {"c++", "g++", "clang++"}) {
    if (!compiler) compiler = search.program(name);
  }
  if (!compiler) return give_up(build, trial, "there is no C++ compiler on PATH");
  try {
    build_in(ScratchFolder(search).path, *compiler, build, search, trial);
  } catch (const Failure& failure) {
    if (trial == Trial::build_and_run) throw;
    give_up(build, trial, failure.what());
  }
}

}  // namespace gpupath::toolchain
