
#include "toolchain/formats.hpp"
#include <fmt/core.h>
#include "base/json/writer.hpp"
#include "base/text.hpp"
#include "render/text/text.hpp"
#include "toolchain/files.hpp"
#include "toolchain/quoting.hpp"

namespace gpupath::toolchain {
namespace {

Words as_list(const std::optional<std::string>& word) { return word ? Words{*word} : Words{}; }

/// As nvcc spells them: "sm_90".
Words gpu_architectures(const Build& build) {
  Words names;
  for (const auto& each : build.architectures) {
    const char* kind = each.ends_with("-real") ? "sm_" : each.ends_with("-virtual") ? "compute_" : "";
    names.push_back(kind + each.substr(0, each.find('-')));
  }
  return names;
}

/// The same names serve in make, CMake and JSON.
std::vector<std::pair<const char*, Words>> lists(const Build& build) {
  return {{"include_paths", build.include_paths},
          {"library_paths", all_library_paths(build)},
          {"link_libraries", build.link_libraries},
          {"runtime_paths", build.runtime_paths},
          {"cuda_architectures", gpu_architectures(build)},
          {"cflags", cflags(build)},
          {"nvccflags", nvccflags(build)},
          {"libs", libs(build)}};
}

std::vector<std::pair<const char*, Words>> variables(const Build& build) {
  check_runtime_paths(build);
  auto all = lists(build);
  all.insert(all.begin(), {{"cuda_root", as_list(build.cuda_root)}, {"nvcc", as_list(build.nvcc)}});
  return all;
}

std::string banner(const Build& build) {
  Words names;
  for (const auto& package : build.packages) names.push_back(package.name);
  return fmt::format("# Written by gpupath flags for {}.\n", join(names, ", "));
}

struct Document {
  const Build& build;

  static void fields(auto& self, auto&& field) {
    field("verdict", verdict_of(self.build));
    field("cuda_root", self.build.cuda_root);
    field("nvcc", self.build.nvcc);
    for (const auto& [name, words] : lists(self.build)) field(name, words);
    field("packages", self.build.packages);
    field("passed_over", self.build.passed_over);
    field("verification", self.build.verification);
    field("notes", self.build.notes);
    field("findings", self.build.findings);
  }
};

}  // namespace

std::string as_flags(const Build& build, bool with_cflags, bool with_libs) {
  Words words = with_cflags ? cflags(build) : Words{};
  if (with_libs) {
    check_runtime_paths(build);
    append(words, libs(build));
  }
  return for_shell(words) + '\n';
}

std::string as_make(const Build& build) {
  std::string text = banner(build);
  for (const auto& [name, words] : variables(build)) {
    text += fmt::format("{} :={}{}\n", name, words.empty() ? "" : " ", for_make(words));
  }
  return text;
}

std::string as_cmake(const Build& build) {
  check_cmake_runtime_paths(build);
  std::string text = banner(build) + "# Include it before project(), and link to gpupath::flags.\n";
  const auto set = [&](std::string_view name, const Words& words) {
    text += fmt::format("set({} {})\n", name, words.empty() ? "\"\"" : for_cmake(words));
  };
  for (const auto& [name, words] : variables(build)) set(name, words);
  if (build.cuda_root) set("CUDAToolkit_ROOT", build.cuda_parts.empty() ? Words{*build.cuda_root} : build.cuda_parts);
  if (build.nvcc) set("CMAKE_CUDA_COMPILER", {*build.nvcc});
  if (build.host_compiler) set("CMAKE_CUDA_HOST_COMPILER", {*build.host_compiler});
  if (!build.architectures.empty()) set("CMAKE_CUDA_ARCHITECTURES", build.architectures);
  if (build.nvcc && !build.cuda_parts.empty()) {
    // CMake tries nvcc before any target exists, and nvcc alone does not find the other parts.
    Words folders = cflags(build);
    for (const auto& path : build.library_paths) folders.push_back("-L" + path);
    set("CMAKE_CUDA_FLAGS_INIT", {join(folders, " ")});
  }
  set("gpupath_other_libs", build.other_libs);
  return text + R"(
if(NOT CMAKE_SCRIPT_MODE_FILE AND NOT TARGET gpupath::flags)
  add_library(gpupath::flags INTERFACE IMPORTED)
  set_property(TARGET gpupath::flags PROPERTY INTERFACE_COMPILE_OPTIONS ${cflags})
  # Link directories would put the stubs in the rpath, so the folders go in as options.
  foreach(gpupath_item IN LISTS library_paths)
    set_property(TARGET gpupath::flags APPEND PROPERTY INTERFACE_LINK_OPTIONS "-L${gpupath_item}")
  endforeach()
  foreach(gpupath_item IN LISTS runtime_paths)
    set_property(TARGET gpupath::flags APPEND PROPERTY INTERFACE_LINK_OPTIONS "LINKER:-rpath=${gpupath_item}")
  endforeach()
  foreach(gpupath_item IN LISTS link_libraries)
    set_property(TARGET gpupath::flags APPEND PROPERTY INTERFACE_LINK_LIBRARIES "-l${gpupath_item}")
  endforeach()
  set_property(TARGET gpupath::flags APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${gpupath_other_libs})
endif()
)";
}

std::string as_json(const Build& build) {
  JsonWriter writer(JsonWriter::Layout::rows);
  writer.document(Document{build});
  return writer.take() + '\n';
}

namespace {

using render::Tone;

std::string shown(Words words) {
  for (auto& word : words) word = printable(word);
  return words.empty() ? "none needed" : for_shell(words);
}

/// A fix's command, which stands between backticks, gets a line of its own: wrapped, it could not be pasted.
std::string finding_text(Finding finding, const render::Terminal& terminal) {
  const auto first = finding.fix.find('`');
  const auto last = finding.fix.rfind('`');
  if (first == last) return render::findings_section({finding}, terminal);
  const std::string command = finding.fix.substr(first + 1, last - first - 1);
  finding.fix.replace(first, last - first + 1, "the command below");
  return render::findings_section({finding}, terminal) + "\n  " + printable(command) + '\n';
}

}  // namespace

std::string as_text(const Build& build, const render::Terminal& terminal) {
  std::vector<render::Row> found{render::titles({"package", "version", "location", "found by"})};
  Words names;
  for (const auto& package : build.packages) {
    found.push_back({package.name, package.version.value_or(""), package.location, package.found_by});
    names.push_back(package.name);
  }
  const Verdict verdict = verdict_of(build);
  std::string text = verdict == Verdict::pass   ? terminal.paint("PASS", Tone::good)
                     : verdict == Verdict::warn ? terminal.paint("WARN", Tone::warn)
                                                : terminal.paint("FAULT", Tone::fault);
  text += fmt::format("  found {}\n\n{}\n", join(names, ", "), table(terminal, found));

  const auto line = [&](std::string_view label, const std::string& value) {
    text += terminal.paint(fmt::format("{:11}", label), Tone::faint) + printable(value) + '\n';
  };
  if (build.nvcc) line("nvcc", *build.nvcc);
  if (build.nvcc) line("nvccflags", shown(nvccflags(build)));
  line("cflags", shown(cflags(build)));
  line("libs", shown(libs(build)));
  if (build.verification) line("verify", build.verification->detail);

  if (!build.passed_over.empty()) {
    std::vector<render::Row> rows;
    for (const auto& other : build.passed_over)
      rows.push_back({other.location, other.version.value_or(""), other.reason});
    text += terminal.heading("Passed over") + table(terminal, rows);
  }
  if (!build.notes.empty()) text += '\n';
  for (const auto& note : build.notes) text += terminal.wrap(note);
  for (const auto& finding : build.findings) text += finding_text(finding, terminal);
  return text;
}

}  // namespace gpupath::toolchain
