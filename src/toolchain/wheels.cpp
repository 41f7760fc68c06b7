#include "toolchain/wheels.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "toolchain/quoting.hpp"

namespace gpupath::toolchain {

std::optional<Version> Wheels::version_of(const std::string& name) const {
  const auto found = versions.find(name);
  return found == versions.end() ? std::nullopt : Version::parse(found->second);
}

bool Wheels::is_pinned(const std::string& name) const {
  return std::ranges::any_of(expand(site, {"*.dist-info/METADATA"}), [&](const Path& file) {
    return read_start(file).find(fmt::format("\nRequires-Dist: {}==", name)) != npos;
  });
}

std::string Wheels::pip_install(Words requirements) const {
  const Path python = site.parent_path().parent_path().parent_path() / "bin/python3";
  Words command{"pip", "install"};
  if (!site.filename().string().ends_with("-packages")) {
    // With --target, pip replaces the whole of nvidia/, so the wheels that are to stay must be named too.
    append(command, {"--upgrade", "--target", site});
    for (const auto& [name, version] : versions) {
      const std::string stem = name + "==";
      const auto names_it = [&](const std::string& requirement) { return requirement.starts_with(stem); };
      if (std::ranges::none_of(requirements, names_it)) requirements.push_back(stem + version);
    }
  } else if (is_file(python)) {
    // uv's environments have no pip.
    command = is_folder(site / "pip") ? Words{python, "-m", "pip", "install"}
                                      : Words{"uv", "pip", "install", "--python", python};
  }
  append(command, requirements);
  std::ranges::transform(command, command.begin(), in_quotes);
  return join(command, " ");
}

std::optional<Wheels> wheels_of(const Install& install) {
  Path folder = real(install.root);
  if (folder.filename() != "nvidia") folder = folder.parent_path();
  if (folder.filename() != "nvidia") return std::nullopt;
  Wheels wheels{folder.parent_path()};
  // An upgrade with --target leaves the old records beside the new, so the last written counts.
  Paths records = expand(wheels.site, {"nvidia_*-*.dist-info"});
  std::ranges::stable_sort(records, {}, [](const Path& record) {
    std::error_code ignored;
    return last_write_time(record, ignored);
  });
  for (const Path& record : records) {
    std::string name = record.stem();
    const std::string version = name.substr(name.find('-') + 1);
    name.resize(name.find('-'));
    std::ranges::replace(name, '_', '-');
    wheels.versions[name] = version;
  }
  return records.empty() ? std::nullopt : std::optional(wheels);
}

std::string toolkit_requirement(std::string_view extras, std::optional<Version> cuda) {
  // CCCL's wheels before 12.3 lack headers, and a later CCCL serves the earlier releases of its major version.
  if (extras == "cccl" && cuda && cuda->major == 12) return "nvidia-cuda-cccl-cu12==12.9.*";
  return fmt::format("cuda-toolkit[{}]{}", extras, cuda ? "==" + cuda->text() + ".*" : "");
}

}  // namespace gpupath::toolchain
