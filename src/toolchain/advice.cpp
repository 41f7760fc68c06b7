#include "toolchain/advice.hpp"

#include <fmt/core.h>

#include <map>

#include "base/text.hpp"
#include "toolchain/quoting.hpp"
#include "toolchain/wheels.hpp"

namespace gpupath::toolchain {
namespace {

enum class Manager { apt, dnf, zypper, pacman, nix, other };

/// By the distribution's own name, and then by those that it is like.
Manager manager_of(const Search& search) {
  using enum Manager;
  const std::map<std::string_view, Manager> families{{"debian", apt},  {"ubuntu", apt},  {"fedora", dnf}, {"rhel", dnf},
                                                     {"suse", zypper}, {"arch", pacman}, {"nixos", nix}};
  const std::string release = read_start(search.system / "etc/os-release");
  for (const auto line : split(release, '\n')) {
    if (!line.starts_with("ID=") && !line.starts_with("ID_LIKE=")) continue;
    const std::string names = join(shell_words(line.substr(line.find('=') + 1)), " ");
    for (const auto name : split(names, ' ')) {
      if (const auto family = families.find(name); family != families.end()) return family->second;
    }
  }
  return other;
}

std::string opencv_from_system(Manager manager) {
  switch (manager) {
    case Manager::apt: return "`apt install libopencv-dev`";
    case Manager::dnf: return "`dnf install opencv-devel`";
    case Manager::zypper: return "`zypper install opencv-devel`";
    case Manager::pacman: return "`pacman -S opencv`";
    case Manager::nix: return "nixpkgs' opencv and pkg-config";
    case Manager::other: break;
  }
  return "the system's package manager (Debian calls it libopencv-dev)";
}

std::string from_system(const Package& package, std::optional<Version> cuda, const Search& search) {
  const Manager manager = manager_of(search);
  if (package.supplier == Supplier::opencv) return opencv_from_system(manager);
  const bool add_on = package.supplier == Supplier::add_on;
  if (manager == Manager::pacman) return fmt::format("`pacman -S {}`", add_on ? package.name : "cuda");
  if (manager == Manager::nix) return "nixpkgs' cudaPackages";

  std::string name(package.apt);
  if (!add_on) name += cuda ? fmt::format("-{}-{}", cuda->major, cuda->minor) : "-X-Y";
  if (package.name == "cudnn") name += fmt::format("-{}", cuda ? cuda->major : 13);
  if (manager == Manager::other)
    return fmt::format("the system's package manager (for Debian, NVIDIA calls it {})", name);
  if (const auto place = name.find("-dev"); place != npos && manager != Manager::apt) name.replace(place, 4, "-devel");
  return fmt::format("`{} install {}` from NVIDIA's repository{}",
                     manager == Manager::apt   ? "apt"
                     : manager == Manager::dnf ? "dnf"
                                               : "zypper",
                     name, add_on || cuda ? "" : " (X-Y is the CUDA version, such as 13-0)");
}

std::string requirement_for(const Package& package, std::optional<Version> cuda) {
  return package.supplier == Supplier::add_on ? fmt::format("nvidia-{}-cu{}", package.name, cuda ? cuda->major : 13)
                                              : toolkit_requirement(package.extra, cuda);
}

}  // namespace

std::string how_to_install(const Package& package, const Search& search) {
  const std::string system = from_system(package, {}, search);
  if (package.supplier == Supplier::opencv) {
    return fmt::format(
        "install it with {} (pip's opencv-python has no headers), or name a source build with OpenCV_DIR or --prefix",
        system);
  }
  // A library's wheel brings neither the runtime's headers nor the compiler.
  const std::string base = toolkit_requirement(package_named("cuda").extra, {});
  const std::string more = package.name == "cuda" ? "" : ' ' + in_quotes(requirement_for(package, {}));
  return fmt::format("install it with {} or `pip install {}{}`, or name an install with CUDA_HOME or --prefix", system,
                     in_quotes(base), more);
}

std::string how_to_add(const Package& package, const Install& install, std::optional<Version> cuda,
                       const Search& search) {
  const std::string name(package.supplier == Supplier::add_on ? package.name : package.apt);
  const auto wheels = wheels_of(install);
  const auto command =
      wheels ? wheels->pip_install({requirement_for(package, cuda)}) : conda_install(install, {name}, cuda);
  return fmt::format("install it with {}, or name another install with CUDA_HOME or --prefix",
                     command ? '`' + *command + '`' : from_system(package, cuda, search));
}

std::optional<std::string> conda_install(const Install& install, const Words& names, std::optional<Version> cuda) {
  if (!is_folder(install.root / "conda-meta")) return std::nullopt;
  return fmt::format("conda install -p {} -c conda-forge {}{}", in_quotes(install.root), join(names, " "),
                     cuda ? " cuda-version=" + cuda->text() : "");
}

}  // namespace gpupath::toolchain
