#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include "base/os/files.hpp"
#include "io/gds_file.hpp"
#include "io/system.hpp"

namespace gpupath::io {

/// A regular file, open twice: through the page cache, and with O_DIRECT where its file system allows that.
class OpenFile {
 public:
  /// Throws Error.
  OpenFile(std::string path, std::string_view mode);

  const std::string& path() const { return path_; }
  bool allows(Direction direction) const { return direction == Direction::read ? readable_ : writable_; }
  std::uint64_t size() const;
  int buffered() const { return buffered_.get(); }
  /// Negative where there is none.
  int direct() const { return direct_.get(); }
  bool has_direct() const { return direct_.is_open() && !direct_refused_; }
  bool is_ours() const { return ours_; }
  bool in_memory() const;
  bool is_fuse() const;
  /// Weka and GPFS, which reach the GPU by RDMA from user space.
  bool uses_user_rdma() const;
  GdsFile& gds() { return gds_; }

  /// Reads at least `needed` of `size` bytes, and gives the number of calls. Throws Error if the file ends first.
  /// Each takes O_DIRECT if asked to, and leaves it for good if the file system refuses.
  std::uint64_t read(std::byte* into, std::size_t size, std::size_t needed, std::uint64_t offset, bool directly);
  std::uint64_t write(const std::byte* from, std::size_t size, std::uint64_t offset, bool directly);
  [[noreturn]] void fail_as_truncated() const;
  /// Once nothing uses it. Gives the errno of a write that failed only now, or 0.
  int close();

 private:
  std::uint64_t move(Direction direction, std::byte* memory, std::size_t size, std::size_t needed, std::uint64_t offset,
                     bool directly);

  std::string path_;
  bool readable_ = false;
  bool writable_ = false;
  bool ours_ = false;
  long file_system_ = 0;
  os::Descriptor buffered_;
  os::Descriptor direct_;
  std::atomic<bool> direct_refused_ = false;
  GdsFile gds_{*this};
};

/// Tells, from a few sampled pages, whether a stretch of a file is in the page cache.
class Residency {
 public:
  Residency(const OpenFile& file, std::uint64_t file_size);

  /// False where it cannot be told.
  bool holds(std::uint64_t offset, std::size_t size, unsigned samples) const;

 private:
  bool holds_page(std::uint64_t offset) const;

  const OpenFile& file_;
  os::Mapping mapping_;
};

}  // namespace gpupath::io
