#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <utility>

#include "base/fact.hpp"

namespace gpupath::os {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  /// Gives 0 or an errno. After writing, check it: NFS, FUSE and quotas may report a failed write only here.
  int close() { return is_open() && ::close(std::exchange(number_, -1)) != 0 ? errno : 0; }

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// An absolute path under /sys or /proc. Like hwloc, this follows HWLOC_FSROOT to a copy of another machine's files.
std::filesystem::path system_path(std::string_view path);

/// A file's bytes up to `most`, or why there are none. It suits /proc and /sys, whose files have no size, and never
/// waits for a pipe.
Fact<std::string> read_file(const std::filesystem::path& path, std::size_t most = std::size_t{1} << 20);
/// The same, without the space around them.
Fact<std::string> read_text(const std::filesystem::path& path);
inline constexpr std::size_t whole_file = std::string::npos;

}  // namespace gpupath::os
