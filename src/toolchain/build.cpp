#include "toolchain/build.hpp"

#include <fmt/core.h>

#include "toolchain/files.hpp"

namespace gpupath::toolchain {

Words all_library_paths(const Build& build) {
  Words paths = build.library_paths;
  append(paths, build.stub_paths);
  return paths;
}

Words cflags(const Build& build) {
  Words words;
  for (const auto& path : build.include_paths) words.push_back("-I" + path);
  append(words, build.other_cflags);
  return words;
}

Words libs(const Build& build) {
  Words words;
  for (const auto& path : all_library_paths(build)) words.push_back("-L" + path);
  // nvcc rejects the more usual -Wl,-rpath.
  for (const auto& path : build.runtime_paths) append(words, {"-Xlinker", "-rpath=" + path});
  for (const auto& library : build.link_libraries) words.push_back("-l" + library);
  append(words, build.other_libs);
  return words;
}

Words nvccflags(const Build& build) {
  Words words;
  if (build.host_compiler) append(words, {"-ccbin", *build.host_compiler});
  for (const auto& architecture : build.architectures) {
    const std::string number = architecture.substr(0, architecture.find('-'));
    const char* code = architecture.ends_with("-virtual") ? "compute" : "sm";
    words.push_back(architecture == "native" ? "-arch=native"
                                             : fmt::format("-gencode=arch=compute_{0},code={1}_{0}", number, code));
  }
  append(words, cflags(build));
  return words;
}

Finding toolkit_mismatch(const Build& build, Severity severity, std::string evidence, std::string cost,
                         std::string fix) {
  return {"toolkit-mismatch",  severity,        {build.cuda_root.value_or("")},
          std::move(evidence), std::move(cost), std::move(fix)};
}

Verdict verdict_of(const Build& build) {
  if (std::ranges::count(build.findings, Severity::fault, &Finding::severity) > 0) return Verdict::fault;
  return build.findings.empty() ? Verdict::pass : Verdict::warn;
}

}  // namespace gpupath::toolchain
