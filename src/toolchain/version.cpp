#include "toolchain/version.hpp"

#include <charconv>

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

}  // namespace gpupath::toolchain
