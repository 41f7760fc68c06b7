// Wrappers around libc's ways to read and map a file. Each passes its arguments, result and errno through unchanged.
#undef _FORTIFY_SOURCE  // which would define them here too
#include "trace/preload/files.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdio>

#include "trace/preload/events.hpp"
#include "trace/preload/preload.hpp"

namespace gpupath::trace {
namespace {

/// A read that is this large hides the cost of a few more system calls.
constexpr std::size_t large_read = 64 << 10;
constexpr std::size_t smallest_mapping = 256 << 10;

std::array<std::atomic<std::uint64_t>, 256> named_files{};
std::atomic<std::uintptr_t> cufile_start{0};
std::atomic<std::uintptr_t> cufile_end{0};

struct Reading {
  int descriptor = -1;
  std::uint64_t file = 0;  ///< 0 if it is none that counts
  Nanos looked = 0;
  long blocks = 0;
  Locator locator;
};
GPUPATH_PER_THREAD Reading reading;

/// Of 512 bytes, that the calling thread has had from a drive.
long blocks_read() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_inblock;
}

std::uint64_t hashed(std::uint64_t one, std::uint64_t other) {
  const std::uint64_t mixed = (one * 0x9e3779b97f4a7c15 ^ other) * 0xbf58476d1ce4e5b9;
  return (mixed ^ mixed >> 31U) | std::uint64_t{1} << 63U;
}

void name_file(std::uint64_t file, int descriptor, std::uint64_t size, ReadBy way, const void* caller) {
  Note note{FileNamed{file, size, way}};
  auto& path = std::get_if<FileNamed>(&note)->path;
  std::array<char, 32> link{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  if (readlink(link.data(), path.data(), path.size() - 1) < 0) path[0] = '\0';
  send_note(note);
  // A large file may be read in one call, with no time to follow.
  if (size >= 64 * smallest_file || reading.locator.is_due_after(way == ReadBy::mapping ? millisecond : 0))
    reading.locator.locate(Located::During::read, file, caller);
}

/// The file's number, under which gpupath has been told its name; 0 for one that does not count.
std::uint64_t known_file(int descriptor, const struct stat& status, ReadBy way, const void* caller) {
  if (!S_ISREG(status.st_mode) || static_cast<std::uint64_t>(status.st_size) < smallest_file || status.st_nlink == 0)
    return 0;
  if (way == ReadBy::calls && (fcntl(descriptor, F_GETFL) & O_DIRECT) != 0) way = ReadBy::direct_calls;
  const std::uint64_t file =
      hashed(hashed(status.st_dev, status.st_ino), hashed(status.st_ctim.tv_sec, static_cast<unsigned>(way)));
  if (named_files[file % named_files.size()].exchange(file) != file)
    name_file(file, descriptor, status.st_size, way, caller);
  return file;
}

void tell_read(const FileRead& read, const void* caller) {
  send(read);
  if (reading.locator.is_due_after(read.span.length()))
    reading.locator.locate(Located::During::read, read.file, caller);
}

/// One call that reads, from its start to its end.
class Read {
 public:
  Read(int descriptor, std::size_t size, const void* caller) : caller_(caller) {
    const auto from = reinterpret_cast<std::uintptr_t>(caller);
    if (phase() != Phase::recording || is_in_cufile() || (from >= cufile_start && from < cufile_end)) return;
    const KeepErrno keep;
    start_ = now();
    // Small reads in a row are taken to be of one file, so that they cost no system call of ours.
    if (size >= large_read || descriptor != reading.descriptor || start_ - reading.looked > millisecond) {
      struct stat status{};
      reading.file = fstat(descriptor, &status) == 0 ? known_file(descriptor, status, ReadBy::calls, caller) : 0;
      if (reading.file != 0) reading.blocks = blocks_read();
      reading.descriptor = descriptor;
      reading.looked = start_ = now();
    }
    file_ = reading.file;
  }

  void ended(std::int64_t bytes) const {
    // At a file's end, its descriptor may soon be another's.
    if (bytes <= 0) reading.descriptor = -1;
    if (file_ == 0 || bytes <= 0) return;
    const KeepErrno keep;
    FileRead read{{start_, now()}, file_, static_cast<std::uint64_t>(bytes), 0, thread_id()};
    if (read.span.length() > 10 * microsecond) {
      const long blocks = blocks_read();
      read.kib_from_drive = static_cast<std::uint32_t>(std::max(0L, blocks - reading.blocks) / 2);
      reading.blocks = blocks;
    }
    tell_read(read, caller_);
  }

 private:
  const void* caller_;
  std::uint64_t file_ = 0;
  Nanos start_ = 0;
};

int descriptor_of(FILE* stream) {
  const KeepErrno keep;
  return fileno_unlocked(stream);
}

/// The next definition of a function of libc. The constructor below looks all up, since a signal handler must not.
template <auto Wrapper>
auto next(const char* name) {
  static std::atomic<void*> found{nullptr};
  if (found.load(std::memory_order_relaxed) == nullptr) {
    const KeepErrno keep;
    found = real_dlsym(RTLD_NEXT, name);
  }
  return reinterpret_cast<decltype(Wrapper)>(found.load(std::memory_order_relaxed));
}

}  // namespace

void name_cufile(const void* handle, int descriptor, const void* function) {
  const Segment code = segment_at(function);
  cufile_start = code.start;
  cufile_end = code.end;
  struct stat status{};
  if (phase() == Phase::ended || fstat(descriptor, &status) != 0) return;
  name_file(hashed(getpid(), reinterpret_cast<std::uintptr_t>(handle)), descriptor, status.st_size, ReadBy::cufile,
            nullptr);
}

void tell_cufile_read(const void* handle, Nanos start, std::int64_t bytes, const void* caller) {
  if (phase() != Phase::recording || bytes <= 0) return;
  const std::uint64_t file = hashed(getpid(), reinterpret_cast<std::uintptr_t>(handle));
  tell_read({{start, now()}, file, static_cast<std::uint64_t>(bytes), 0, thread_id()}, caller);
}

namespace {

/// As with memory that processes share, or a file that is yet to be written.
bool holds_no_stored_data(int descriptor, const struct stat& status) {
  struct statfs system{};
  return status.st_nlink == 0 || status.st_blocks == 0 ||
         (fstatfs(descriptor, &system) == 0 && system.f_type == TMPFS_MAGIC);
}

void tell_mapping(void* address, std::size_t size, int protection, int flags, int descriptor, const void* caller) {
  const KeepErrno keep;
  struct stat status{};
  if ((protection & PROT_EXEC) != 0 || fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return;
  const auto start = reinterpret_cast<std::uint64_t>(address);
  if ((flags & MAP_SHARED) != 0 && (protection & PROT_WRITE) != 0 && holds_no_stored_data(descriptor, status))
    return send(Mapped{start, size, shared_memory});
  if (const std::uint64_t file = known_file(descriptor, status, ReadBy::mapping, caller))
    send(Mapped{start, size, file});
}

}  // namespace

void* map_and_tell(MapFunction map, void* near, std::size_t size, int protection, int flags, int descriptor,
                   off_t offset, const void* caller) {
  if (size < smallest_mapping || (flags & MAP_ANONYMOUS) != 0 || phase() == Phase::ended)
    return map(near, size, protection, flags, descriptor, offset);
  // Then the call itself reads the file.
  if ((flags & MAP_POPULATE) != 0) {
    const Read call(descriptor, size, caller);
    void* const address = map(near, size, protection, flags, descriptor, offset);
    call.ended(address == MAP_FAILED ? -1 : static_cast<std::int64_t>(size));
    return address;
  }
  void* const address = map(near, size, protection, flags, descriptor, offset);
  if (address != MAP_FAILED) tell_mapping(address, size, protection, flags, descriptor, caller);
  return address;
}

void tell_unmapping(void* address, std::size_t size) {
  if (size >= smallest_mapping && phase() != Phase::ended)
    send(Unmapped{reinterpret_cast<std::uint64_t>(address), size});
}

}  // namespace gpupath::trace

using namespace gpupath::trace;

// For each: the name, the parameters, the arguments and the size, which for a vector is taken as large.
#define GPUPATH_READS(EACH)                                                                                           \
  EACH(read, (int file, void* into, size_t size), (file, into, size), size)                                           \
  EACH(pread, (int file, void* into, size_t size, off_t at), (file, into, size, at), size)                            \
  EACH(pread64, (int file, void* into, size_t size, off64_t at), (file, into, size, at), size)                        \
  EACH(__read_chk, (int file, void* into, size_t size, size_t room), (file, into, size, room), size)                  \
  EACH(__pread_chk, (int file, void* into, size_t size, off_t at, size_t room), (file, into, size, at, room), size)   \
  EACH(__pread64_chk, (int file, void* into, size_t size, off64_t at, size_t room), (file, into, size, at, room),     \
       size)                                                                                                          \
  EACH(readv, (int file, const iovec* parts, int count), (file, parts, count), large_read)                            \
  EACH(preadv, (int file, const iovec* parts, int count, off_t at), (file, parts, count, at), large_read)             \
  EACH(preadv64, (int file, const iovec* parts, int count, off64_t at), (file, parts, count, at), large_read)         \
  EACH(preadv2, (int file, const iovec* parts, int count, off_t at, int flags), (file, parts, count, at, flags),      \
       large_read)                                                                                                    \
  EACH(preadv64v2, (int file, const iovec* parts, int count, off64_t at, int flags), (file, parts, count, at, flags), \
       large_read)

#define GPUPATH_WRAP(name, parameters, arguments, size)       \
  GPUPATH_EXPORT ssize_t name parameters {                    \
    const Read call(file, size, __builtin_return_address(0)); \
    const ssize_t bytes = next<name>(#name) arguments;        \
    call.ended(bytes);                                        \
    return bytes;                                             \
  }
GPUPATH_READS(GPUPATH_WRAP)
#undef GPUPATH_WRAP

// These read past the wrappers, within libc. A small one costs less than timing it would.
#undef fread_unlocked
#define GPUPATH_WRAP(name, parameters, arguments)                                      \
  GPUPATH_EXPORT size_t name parameters {                                              \
    if (each * count < BUFSIZ / 2) return next<name>(#name) arguments;                 \
    const Read call(descriptor_of(stream), each * count, __builtin_return_address(0)); \
    const size_t items = next<name>(#name) arguments;                                  \
    call.ended(static_cast<std::int64_t>(items * each));                               \
    return items;                                                                      \
  }
GPUPATH_WRAP(fread, (void* into, size_t each, size_t count, FILE* stream), (into, each, count, stream))
GPUPATH_WRAP(fread_unlocked, (void* into, size_t each, size_t count, FILE* stream), (into, each, count, stream))
GPUPATH_WRAP(__fread_chk, (void* into, size_t room, size_t each, size_t count, FILE* stream),
             (into, room, each, count, stream))
#undef GPUPATH_WRAP

__attribute__((constructor)) static void look_reads_up() {
#define GPUPATH_LOOK_UP(name, ...) next<name>(#name);
  GPUPATH_READS(GPUPATH_LOOK_UP)
#undef GPUPATH_LOOK_UP
}
