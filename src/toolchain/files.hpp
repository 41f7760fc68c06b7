#pragma once
// Looking at an install's files. Nothing here throws, and nothing descends further than its pattern.

#include <algorithm>
#include <compare>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpupath::toolchain {

struct Version {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Version&) const = default;
  std::string text() const;
  /// The first number in `text`, and the one after its dot: "cuda-12.6.1" is 12.6.
  static std::optional<Version> parse(std::string_view text);
};

/// The version that follows `marker`.
std::optional<Version> version_after(std::string_view text, std::string_view marker);

using Path = std::filesystem::path;
using Paths = std::vector<Path>;

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

bool is_file(const Path& path);
bool is_folder(const Path& path);
/// Absolute, without dots or a last slash. Links stay as they are.
Path tidy(const Path& path);
/// With links followed.
Path real(const Path& path);
bool lies_within(const Path& path, const Path& folder);

/// What matches each shell pattern below `base`, the highest version first. The pattern "" is `base` itself.
Paths expand(const Path& base, const std::vector<std::string>& patterns);
/// The first of `folders` that holds the file.
std::optional<Path> folder_with(const Paths& folders, std::string_view file);

/// Empty if it is not a readable file.
std::string read_start(const Path& path, std::size_t most = 65536);
/// The number in the line "#define NAME 12" of `text`.
std::optional<int> defined_number(std::string_view text, std::string_view name);

/// "x86_64", "aarch64" or "ppc64le": what this program runs on.
std::string_view native_processor();
/// What a library was built for; none if it is not an ELF file.
std::optional<std::string_view> processor_of(const Path& library);

}  // namespace gpupath::toolchain
