#include "toolchain/cuda.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "toolchain/advice.hpp"
#include "toolchain/host_compiler.hpp"
#include "toolchain/mismatch.hpp"
#include "toolchain/parts.hpp"
#include "toolchain/search.hpp"

namespace gpupath::toolchain {
namespace {

using Packages = std::vector<const Package*>;

struct Candidate {
  Install install;
  SearchFolder place;
  std::optional<Version> version;
  const Package* lacking = nullptr;
  std::string objection;  ///< why it lacks that package
  bool suits_machine = true;
};

std::optional<std::string> text_of(const std::optional<Version>& version) {
  return version ? std::optional(version->text()) : std::nullopt;
}

/// The file that tells installs apart, since several paths may lead to one. None if the folder holds no CUDA.
std::optional<Path> identity_of(const Install& install, const SearchFolder& place, const Packages& packages) {
  auto file = header_of(install, package_named("cuda"));
  if (!file) file = find_library(install.library_folders, "cudart");
  for (const Package* package : packages) {
    if (!file && package->supplier != Supplier::add_on) file = header_of(install, *package);
  }
  if (!file && place.claim != Claim::none) file = install.nvcc;
  return file ? std::optional(real(*file)) : std::nullopt;
}

Candidate assess(Candidate candidate, const Packages& packages, const Search& search, const Machine& machine) {
  candidate.version = cuda_version(candidate.install, search);
  candidate.suits_machine = !candidate.version || can_run(*candidate.version, machine);
  for (const Package* package : packages) {
    if (package->supplier == Supplier::add_on) continue;
    if (auto objection = shortfall(candidate.install, *package, search)) {
      candidate.lacking = package;
      candidate.objection = std::move(*objection);
      break;
    }
  }
  return candidate;
}

std::vector<Candidate> find_candidates(Build& build, const Packages& packages, const Search& search,
                                       const Machine& machine) {
  std::vector<Candidate> candidates;
  Paths seen;
  for (const SearchFolder& place : cuda_places(search)) {
    bool holds_cuda = false;
    Paths roots;
    for (const Path& folder : place.folders()) append(roots, cuda_roots(folder));
    for (Install& install : installs_in(place, roots, search)) {
      const auto has_it = [&](const Candidate& other) {
        return std::ranges::count(other.install.parts, install.root) > 0;
      };
      if (std::ranges::any_of(candidates, has_it)) {
        holds_cuda = true;
        continue;
      }
      const auto identity = identity_of(install, place, packages);
      holds_cuda = holds_cuda || identity;
      if (!identity || !search.allows(install.root) || std::ranges::count(seen, *identity) > 0) continue;
      seen.push_back(*identity);
      candidates.push_back(assess({std::move(install), place}, packages, search, machine));
    }
    if (!holds_cuda && place.claim == Claim::named) pass_over(build, place, "CUDA");
  }
  return candidates;
}

/// Lower is better. A named install that lacks a package fails the search, so that no build changes toolkit unasked.
auto rank_of(const Candidate& candidate) {
  const bool named = candidate.place.claim == Claim::named;
  return std::tuple(!named, candidate.lacking != nullptr, candidate.place.claim,
                    candidate.place.claim == Claim::none && !candidate.suits_machine, !candidate.install.nvcc);
}

std::string why_not(const Candidate& other, const Candidate& chosen) {
  if (other.lacking != nullptr) return other.objection;
  if (chosen.place.claim < other.place.claim) return chosen.place.found_by + " chooses another";
  if (!other.suits_machine && chosen.suits_machine) return "it is too new for the driver or the GPU";
  if (!other.install.nvcc && chosen.install.nvcc) return "it has no nvcc";
  if (other.version && other.version < chosen.version) return "it is older";
  return "it comes later in the search";
}

[[noreturn]] void not_found(const Package& package, const std::string& searched, const Words& remarks,
                            const Candidate* toolkit, const Search& search) {
  const std::string advice = toolkit != nullptr ? how_to_add(package, toolkit->install, toolkit->version, search)
                                                : how_to_install(package, search);
  throw Failure(Exit::missing_input, fmt::format("{} was not found; searched {}; {}{}{}", package.name, searched,
                                                 join(remarks, "; "), remarks.empty() ? "" : "; ", advice));
}

/// NCCL and cuDNN come from where a variable says, else from the toolkit, else from an install of their own.
void add_add_on(Build& build, const Package& package, const Candidate* toolkit, const Search& search) {
  const std::string stem = package.name == "nccl" ? "NCCL" : "CUDNN";
  std::vector<SearchFolder> places = plain_places(search, {stem + "_HOME", stem + "_ROOT"});
  if (toolkit != nullptr) {
    places.insert(std::ranges::find(places, Claim::none, &SearchFolder::claim),
                  {toolkit->install.root, toolkit->place.found_by, Claim::none, toolkit->install.parts});
  }
  for (const SearchFolder& place : places) {
    const Paths roots = expand(place.folder, {"", std::string(package.name) + '*', "nvidia"});
    for (const Install& install : installs_in(place, roots, search)) {
      if (shortfall(install, package, search)) continue;
      add_package(build, install, package, search);
      const Path location = install.parts.empty() ? install.root : include_folder_of(install, package)->parent_path();
      build.packages.push_back({std::string(package.name), {}, location, place.found_by});
      return;
    }
    if (place.claim == Claim::named)
      pass_over(build, place, fmt::format("{} with lib{}.so", package.headers.front(), package.name));
  }
  not_found(package, describe(places), {}, toolkit, search);
}

void add_toolkit(Build& build, const Candidate& chosen, const std::vector<Candidate>& candidates, const Search& search,
                 const Machine& machine) {
  build.cuda_root = chosen.install.root;
  for (const Path& part : chosen.install.parts) {
    const auto within = [&](const std::string& path) { return lies_within(path, part); };
    if (part == chosen.install.root || std::ranges::any_of(build.include_paths, within) ||
        std::ranges::any_of(all_library_paths(build), within)) {
      build.cuda_parts.push_back(part);
    }
  }
  if (chosen.install.nvcc) build.nvcc = *chosen.install.nvcc;
  std::optional<Path> alternative;
  for (const Candidate& other : candidates) {
    if (&other == &chosen) continue;
    build.passed_over.push_back({other.install.root, text_of(other.version), why_not(other, chosen)});
    if (!alternative && other.lacking == nullptr && other.suits_machine && other.version < chosen.version) {
      alternative = other.install.root;
    }
  }
  if (!build.nvcc) build.notes.emplace_back("This install has no nvcc, so it builds host code only.");
  if (candidates.size() > 1) {
    build.notes.emplace_back("CMake remembers a toolkit: delete CMakeCache.txt after changing to another.");
  }
  fit_to_machine(build, {chosen.install, chosen.version, alternative}, search, machine);
  check_parts(build, chosen.install, search);
  if (build.nvcc) check_host_compiler(build, chosen.install, chosen.version, search);
}

}  // namespace

void add_cuda(Build& build, Packages packages, const Search& search, const Machine& machine) {
  const auto all_from = [&](Supplier supplier) {
    return std::ranges::count(packages, supplier, &Package::supplier) == std::ssize(packages);
  };
  const bool needs_no_toolkit = all_from(Supplier::add_on);
  if (!all_from(Supplier::driver)) add_once(packages, &package_named("cuda"));

  if (const auto named = search.variable("CUDACXX"); !named.empty() && !search.program(named)) {
    build.notes.push_back(fmt::format("CUDACXX is {}, which is no program.", named));
    build.unheeded.push_back(build.notes.back());
  }
  const auto candidates = find_candidates(build, packages, search, machine);
  const auto best = std::ranges::min_element(candidates, {}, rank_of);
  const Candidate* chosen = best == candidates.end() || best->lacking != nullptr ? nullptr : &*best;
  if (chosen == nullptr && !needs_no_toolkit) {
    Words remarks;
    for (const Candidate& each : candidates) {
      const char* usable = "it would do, but the environment names another";
      remarks.push_back(each.install.root.string() + ": " + (each.lacking != nullptr ? each.objection : usable));
    }
    const Candidate* nearest = candidates.empty() ? nullptr : &*best;
    not_found(nearest != nullptr ? *nearest->lacking : *packages.front(), describe(cuda_places(search)), remarks,
              nearest, search);
  }
  // The toolkit's folders go first, as an add-on's may hold another CUDA.
  std::ranges::stable_partition(packages, [](const Package* each) { return each->supplier != Supplier::add_on; });
  for (const Package* package : packages) {
    if (package->supplier == Supplier::add_on) {
      add_add_on(build, *package, chosen, search);
    } else if (chosen != nullptr) {
      add_package(build, chosen->install, *package, search);
      build.packages.push_back(
          {std::string(package->name), text_of(chosen->version), chosen->install.root, chosen->place.found_by});
    }
  }
  if (chosen != nullptr) return add_toolkit(build, *chosen, candidates, search, machine);
  build.notes.emplace_back("No CUDA toolkit was found, and these headers include CUDA's.");
}

}  // namespace gpupath::toolchain
