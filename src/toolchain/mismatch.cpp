
#include "toolchain/mismatch.hpp"
#include <fmt/core.h>
#include <map>
#include <set>
#include "base/text.hpp"
#include "toolchain/subprocess.hpp"

namespace gpupath::toolchain {
namespace {

/// The first release that compiles for each compute capability, from NVIDIA's release notes.
const std::map<int, Version> first_release{
    {35, {5, 0}},   {37, {6, 5}},   {50, {6, 0}},   {52, {6, 5}},  {53, {7, 0}},  {60, {8, 0}},
    {61, {8, 0}},   {62, {8, 0}},   {70, {9, 0}},   {72, {9, 1}},  {75, {10, 0}}, {80, {11, 0}},
    {86, {11, 1}},  {87, {11, 4}},  {88, {13, 0}},  {89, {11, 8}}, {90, {11, 8}}, {100, {12, 8}},
    {103, {12, 9}}, {110, {13, 0}}, {120, {12, 8}}, {121, {12, 9}}};

int oldest_capability(Version toolkit) { return toolkit.major >= 13 ? 75 : toolkit.major == 12 ? 50 : 35; }

std::optional<Version> driver_version(const Machine& machine) { return Version::parse(machine.cuda.value_or("")); }

std::set<int> capabilities(const Machine& machine) {
  std::set<int> all;
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.compute_capability.known()) all.insert(*gpu.compute_capability);
  }
  return all;
}

/// The compiler knows best, as it may be newer than the table.
std::set<int> compiles_for(const Toolkit& toolkit, const Search& search) {
  std::set<int> all;
  if (const auto& nvcc = toolkit.install.nvcc) {
    const Outcome listed = run_program({*nvcc, "--list-gpu-code"}, search.environment, seconds_for_a_query);
    for (const auto line : split(listed.output, '\n')) {
      if (const auto code = line.starts_with("sm_") ? Version::parse(line) : std::nullopt) all.insert(code->major);
    }
  }
  if (!all.empty() || !toolkit.version) return all;
  for (const auto& [capability, first] : first_release) {
    if (first <= *toolkit.version && capability >= oldest_capability(*toolkit.version)) all.insert(capability);
  }
  return all;
}

void mismatch(Build& build, Severity severity, std::string evidence, std::string cost, std::string fix) {
  build.findings.push_back(toolkit_mismatch(build, severity, std::move(evidence), std::move(cost), std::move(fix)));
}

std::string use_older(const Toolkit& toolkit, const std::string& wanted) {
  return toolkit.older_install ? "set CUDA_HOME=" + toolkit.older_install->string() : "install " + wanted;
}

void check_driver(Build& build, const Toolkit& toolkit, const Search& search, const Machine& machine) {
  const auto driver = driver_version(machine);
  if (!driver || !toolkit.version || *toolkit.version <= *driver) return;
  const auto evidence = fmt::format("The toolkit is CUDA {}, and the driver runs CUDA {} at most.",
                                    toolkit.version->text(), driver->text());
  const auto older = use_older(toolkit, fmt::format("CUDA {} or older", driver->text()));
  if (toolkit.version->major == driver->major) {
    return mismatch(build, Severity::warn, evidence, "a kernel shipped only as PTX fails with \"unsupported PTX\"",
                    "build native code for the GPU, as nvccflags does, or " + older);
  }
  const bool wsl = is_folder(search.system / "usr/lib/wsl/lib");
  mismatch(
      build, Severity::fault, evidence, "programs build, then fail at their first CUDA call",
      older + (wsl ? ", or update the NVIDIA driver in Windows"
                   : fmt::format(", or have the driver upgraded, or on a data-centre GPU install cuda-compat-{}-{}",
                                 toolkit.version->major, toolkit.version->minor)));
}

void choose_architectures(Build& build, const Toolkit& toolkit, const Search& search, const Machine& machine) {
  const auto present = capabilities(machine);
  if (present.empty()) {
    const bool slow_driver = !machine.cuda.known() && machine.cuda.unknown().why == Why::timed_out;
    if (slow_driver && toolkit.version >= Version{11, 6}) build.architectures = {"native"};
    if (!slow_driver && !build.nvcc) return;
    build.notes.emplace_back(slow_driver
                                 ? "The driver was slow to answer, so it was not checked; --verify waits for it."
                                 : "No GPU was seen, so nvcc builds for its default architecture.");
    return;
  }
  const auto supported = compiles_for(toolkit, search);
  for (const int capability : present) {
    const auto above = supported.upper_bound(capability);
    if (supported.empty() || supported.contains(capability)) {
      build.architectures.push_back(fmt::format("{}-real", capability));
    } else if (above == supported.begin()) {
      mismatch(build, Severity::fault,
               fmt::format("The GPU is sm_{}, and this toolkit builds for sm_{} and later.", capability, *above),
               "no kernel that it builds runs on this GPU",
               use_older(toolkit, capability >= 50   ? "CUDA 12"
                                  : capability >= 35 ? "CUDA 11"
                                                     : "CUDA 10 or older"));
    } else {
      add_once(build.architectures, fmt::format("{}-virtual", *std::prev(above)));
      const auto first = first_release.find(capability);
      mismatch(
          build, Severity::warn, fmt::format("The GPU is sm_{}, which this toolkit predates.", capability),
          "the driver compiles kernels from PTX at first use, and they miss the GPU's new features",
          first == first_release.end() ? "install a newer CUDA" : "install CUDA " + first->second.text() + " or newer");
    }
  }
}

}  // namespace

bool can_run(Version toolkit, const Machine& machine) {
  const auto driver = driver_version(machine);
  const auto present = capabilities(machine);
  return (!driver || toolkit.major <= driver->major) &&
         (present.empty() || *present.begin() >= oldest_capability(toolkit));
}

void fit_to_machine(Build& build, const Toolkit& toolkit, const Search& search, const Machine& machine) {
  check_driver(build, toolkit, search, machine);
  choose_architectures(build, toolkit, search, machine);
}

}  // namespace gpupath::toolchain
