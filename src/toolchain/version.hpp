#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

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

}  // namespace gpupath::toolchain
