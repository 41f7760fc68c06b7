
#include "io/open_file.hpp"
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <cerrno>
#include <random>
#include <utility>
#include "gpupath/file.hpp"

namespace gpupath::io {
namespace {

constexpr long weka_magic = 0x18031977;
constexpr long fuse_magic = 0x65735546;
constexpr long gpfs_magic = 0x47504653;

int flags_of(std::string_view mode) {
  std::string plain(mode);
  std::erase(plain, 'b');
  if (plain == "r") return O_RDONLY;
  if (plain == "r+") return O_RDWR;
  if (plain == "w") return O_WRONLY | O_CREAT | O_TRUNC;
  if (plain == "w+") return O_RDWR | O_CREAT | O_TRUNC;
  throw Error(EINVAL, fmt::format("the mode '{}' is not r, r+, w or w+", mode));
}

/// Opening a FIFO would wait for its other end, and cuFile rejects a descriptor that keeps O_NONBLOCK.
os::Descriptor open_at_once(const std::string& path, int flags) {
  int number = -1;
  do {
    number = open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
  } while (number < 0 && errno == EINTR);
  // Only a lease on a regular file gives this, and then waiting is right.
  while (number < 0 && (errno == EAGAIN || errno == EINTR))
    number = open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0666);
  if (number >= 0) fcntl(number, F_SETFL, flags);
  return os::Descriptor(number);
}

void require_regular(const std::string& path, const struct stat& status) {
  if (S_ISREG(status.st_mode)) return;
  const char* kind = S_ISDIR(status.st_mode)    ? "a directory"
                     : S_ISFIFO(status.st_mode) ? "a pipe (FIFO)"
                     : S_ISSOCK(status.st_mode) ? "a socket"
                                                : "a device";
  throw Error(S_ISDIR(status.st_mode) ? EISDIR : EINVAL, fmt::format("{} is {}, not a regular file", path, kind));
}

/// For overlays, FUSE and Lustre, which cannot refuse to wait: it brings the page in, and sees whether that took I/O.
bool faults_in_from_cache(int descriptor, std::uint64_t offset) {
  constexpr int populate_for_reading = 22;  // Linux 5.14; unlike a touch, it raises no SIGBUS
  const auto major_faults = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_majflt;
  };
  const os::Mapping page = os::map_file(descriptor, offset, os::page_size());
  const long before = major_faults();
  return page && madvise(page.get(), os::page_size(), MADV_RANDOM) == 0 &&
         madvise(page.get(), os::page_size(), populate_for_reading) == 0 && major_faults() == before;
}

}  // namespace

OpenFile::OpenFile(std::string path, std::string_view mode) : path_(std::move(path)) {
  const int flags = flags_of(mode);
  readable_ = (flags & O_ACCMODE) != O_WRONLY;
  writable_ = (flags & O_ACCMODE) != O_RDONLY;
  if (path_.find('\0') != std::string::npos) throw Error(EINVAL, "the path holds a null character");
  struct stat status{};
  if (stat(path_.c_str(), &status) == 0) require_regular(path_, status);
  buffered_ = open_at_once(path_, flags);
  if (!buffered_.is_open() || fstat(buffered_.get(), &status) != 0) fail("open", path_, errno);
  require_regular(path_, status);
  ours_ = writable_ || geteuid() == status.st_uid || faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) == 0;
  if (struct statfs volume{}; fstatfs(buffered_.get(), &volume) == 0) file_system_ = volume.f_type;

  // cuFile reads the edges of an unaligned write, so this one is never write-only.
  direct_ = open_at_once(path_, (writable_ ? O_RDWR : O_RDONLY) | O_DIRECT);
  struct stat again{};
  if (direct_.is_open() &&
      (fstat(direct_.get(), &again) != 0 || again.st_dev != status.st_dev || again.st_ino != status.st_ino)) {
    direct_.close();  // the name has passed to another file meanwhile
  }
}

int OpenFile::close() {
  gds_.disconnect();
  const int direct_error = direct_.close();
  const int buffered_error = buffered_.close();
  if (!writable_) return 0;
  return buffered_error != 0 ? buffered_error : direct_error;
}

std::uint64_t OpenFile::size() const {
  struct stat status{};
  if (fstat(buffered_.get(), &status) != 0) fail("examine", path_, errno);
  return status.st_size;
}

bool OpenFile::in_memory() const {
  return file_system_ == TMPFS_MAGIC || file_system_ == RAMFS_MAGIC || file_system_ == HUGETLBFS_MAGIC;
}

bool OpenFile::is_fuse() const { return file_system_ == fuse_magic; }

bool OpenFile::uses_user_rdma() const { return file_system_ == weka_magic || file_system_ == gpfs_magic; }

std::uint64_t OpenFile::read(std::byte* into, std::size_t size, std::size_t needed, std::uint64_t offset,
                             bool directly) {
  return move(Direction::read, into, size, needed, offset, directly);
}

std::uint64_t OpenFile::write(const std::byte* from, std::size_t size, std::uint64_t offset, bool directly) {
  return move(Direction::write, const_cast<std::byte*>(from), size, size, offset, directly);
}

std::uint64_t OpenFile::move(Direction direction, std::byte* memory, std::size_t size, std::size_t needed,
                             std::uint64_t offset, bool directly) {
  const bool reading = direction == Direction::read;
  std::uint64_t calls = 0;
  for (std::size_t done = 0; done < needed; ++calls) {
    // A short transfer can end inside a block, where O_DIRECT cannot go on.
    directly = directly && has_direct() && is_aligned(memory + done, offset + done, size - done);
    const int descriptor = directly ? direct() : buffered();
    const auto at = static_cast<off_t>(offset + done);
    const ssize_t moved = reading ? pread(descriptor, memory + done, size - done, at)
                                  : pwrite(descriptor, memory + done, size - done, at);
    if (moved > 0) {
      done += moved;
    } else if (moved == 0) {
      reading ? fail_as_truncated() : fail("write", path_, ENOSPC);
    } else if (directly && errno == EINVAL) {
      direct_refused_ = true;
    } else if (directly && errno == EFAULT) {
      directly = false;  // some pinned host memory is mapped in a way that O_DIRECT cannot take
    } else if (errno != EINTR) {
      fail(reading ? "read" : "write", path_, errno);
    }
  }
  return calls;
}

void OpenFile::fail_as_truncated() const {
  throw Error(EIO, fmt::format("cannot read {}: it was truncated during the read", path_));
}

Residency::Residency(const OpenFile& file, std::uint64_t file_size) : file_(file) {
  // To someone who neither owns a file nor may write it, mincore calls every page resident.
  if (file.is_ours() && !file.in_memory()) mapping_ = os::map_file(file.buffered(), 0, file_size);
}

bool Residency::holds(std::uint64_t offset, std::size_t size, unsigned samples) const {
  if (file_.in_memory()) return true;
  // A probe by reading can bring its page in, so the next one must not look at the same place.
  thread_local std::minstd_rand random{std::random_device{}()};
  const std::size_t stride = size / samples;
  for (unsigned i = 0; i < samples; ++i) {
    const std::size_t within = mapping_ || stride == 0 ? stride / 2 : random() % stride;
    if (!holds_page(offset + i * stride + within)) return false;
  }
  return true;
}

bool Residency::holds_page(std::uint64_t offset) const {
  unsigned char state = 0;
  if (mapping_ && mincore(mapping_.get() + round_down(offset, os::page_size()), 1, &state) == 0)
    return (state & 1U) != 0;
  const iovec one_byte{&state, 1};
  if (preadv2(file_.buffered(), &one_byte, 1, static_cast<off_t>(offset), RWF_NOWAIT) >= 0) return true;
  return errno != EAGAIN && faults_in_from_cache(file_.buffered(), round_down(offset, os::page_size()));
}

}  // namespace gpupath::io
