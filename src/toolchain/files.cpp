
#include "toolchain/files.hpp"
#include <elf.h>
#include <glob.h>
#include <charconv>
#include <cstring>
#include "base/os/files.hpp"
#include "base/text.hpp"

namespace gpupath::toolchain {

std::string Version::text() const { return std::to_string(major) + '.' + std::to_string(minor); }

std::optional<Version> Version::parse(std::string_view text) {
  const auto start = text.find_first_of("0123456789");
  if (start == std::string_view::npos) return std::nullopt;
  const char* end = text.data() + text.size();
  Version version;
  const auto [rest, error] = std::from_chars(text.data() + start, end, version.major);
  if (error != std::errc{}) return std::nullopt;
  if (rest != end && *rest == '.') std::from_chars(rest + 1, end, version.minor);
  return version;
}

std::optional<Version> version_after(std::string_view text, std::string_view marker) {
  const auto place = text.find(marker);
  return place == std::string_view::npos ? std::nullopt : Version::parse(text.substr(place + marker.size()));
}

bool is_file(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

Path real(const Path& path) {
  std::error_code error;
  Path resolved = std::filesystem::canonical(path, error);
  return error ? path : resolved;
}

Path tidy(const Path& path) {
  std::error_code ignored;
  const Path whole = std::filesystem::absolute(path, ignored);
  Path plain = whole.lexically_normal();
  // Dropping "link/.." from a path changes where it leads.
  if (is_folder(whole) && real(plain) != real(whole)) plain = real(whole);
  return plain.has_filename() ? plain : plain.parent_path();
}

bool lies_within(const Path& path, const Path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

Paths expand(const Path& base, const std::vector<std::string>& patterns) {
  std::string literal;
  for (const char letter : base.string()) {
    if (std::strchr("\\*?[", letter) != nullptr) literal += '\\';
    literal += letter;
  }
  Paths all;
  for (const auto& pattern : patterns) {
    glob_t matches{};
    glob((Path(literal) / pattern).c_str(), GLOB_NOSORT, nullptr, &matches);
    Paths found(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
    std::ranges::sort(found, [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) > 0; });
    for (const Path& path : found) all.push_back(path.has_filename() ? path : path.parent_path());
  }
  return all;
}

std::optional<Path> folder_with(const Paths& folders, std::string_view file) {
  const auto found = std::ranges::find_if(folders, [&](const Path& folder) { return is_file(folder / file); });
  return found == folders.end() ? std::nullopt : std::optional(*found);
}

std::string read_start(const Path& path, std::size_t most) { return os::read_file(path, most).value_or(""); }

std::optional<int> defined_number(std::string_view text, std::string_view name) {
  for (const auto line : split(text, '\n')) {
    const auto keyword = line.find("define");
    if (keyword == std::string_view::npos || trim(line.substr(0, keyword)) != "#") continue;
    const auto rest = trim(line.substr(keyword + std::strlen("define")));
    if (rest.substr(0, rest.find_first_of(" \t")) != name) continue;
    if (const auto number = Version::parse(rest.substr(name.size()))) return number->major;
  }
  return std::nullopt;
}

std::string_view native_processor() {
#if defined(__aarch64__)
  return "aarch64";
#elif defined(__powerpc64__)
  return "ppc64le";
#else
  return "x86_64";
#endif
}

std::optional<std::string_view> processor_of(const Path& library) {
  constexpr std::size_t place = offsetof(Elf64_Ehdr, e_machine);
  const std::string start = read_start(library, place + 2);
  if (!start.starts_with(ELFMAG) || start.size() < place + 2) return std::nullopt;
  switch (static_cast<unsigned char>(start[place]) | static_cast<unsigned char>(start[place + 1]) << 8) {
    case EM_NONE: return std::nullopt;
    case EM_X86_64: return "x86_64";
    case EM_AARCH64: return "aarch64";
    case EM_PPC64: return "ppc64le";
    default: return "another processor";
  }
}

}  // namespace gpupath::toolchain
