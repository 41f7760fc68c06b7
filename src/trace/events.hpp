#pragma once
// What a traced process tells `gpupath trace` as it runs. The process only reports; all accounting is gpupath's.

#include <array>
#include <cstdint>
#include <ctime>
#include <variant>

#include "trace/python_stack.hpp"

namespace gpupath::trace {

/// A length of time, or a moment of the monotonic clock.
using Nanos = std::int64_t;
inline constexpr Nanos microsecond = 1000;
inline constexpr Nanos millisecond = 1000 * microsecond;
inline constexpr Nanos second = 1000 * millisecond;

inline Nanos now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * second + time.tv_nsec;
}

struct Span {
  Nanos start;
  Nanos end;

  constexpr Nanos length() const { return end - start; }
};

/// A pause in a GPU's work that is shorter is the cost of launching, and no wait for the host.
inline constexpr Nanos shortest_gap = millisecond;
/// Smaller files are source code and settings, mostly.
inline constexpr std::uint64_t smallest_file = 1 << 20;

/// After an exec or a fork.
struct Started {
  int parent;
};

struct KernelsRan {
  Span span;
  std::uint32_t count;
  bool are_nccls;
};

/// Kernels came so fast that recording them all would have slowed the program.
struct KernelsUnseen {
  Span span;
};

enum class HostMemory : std::uint8_t { none, pageable, pinned };
inline constexpr std::int16_t the_host = -1;

/// A copy as the GPU saw it. The ends are CUDA's ordinals.
struct CopyRan {
  Span span;
  std::uint64_t bytes;
  std::uint32_t call;
  std::int16_t from, to;
  HostMemory memory;
};

/// The same as the host saw it. The addresses are 0 unless the copy is a plain one.
struct CopyCalled {
  Span span;
  std::uint64_t from, to;
  std::uint32_t call;
  int thread;
};

struct WaitedForGpu {
  Span span;
  std::uint32_t call;  ///< of the copy that came just before, or 0
  int thread;
};

struct FileRead {
  Span span;
  std::uint64_t file;
  std::uint64_t bytes;
  std::uint32_t kib_from_drive;
  int thread;
};

inline constexpr std::uint64_t shared_memory = 0;
struct Mapped {
  std::uint64_t address, bytes;
  std::uint64_t file;  ///< or shared_memory
};
struct Unmapped {
  std::uint64_t address, bytes;
};

struct CollectiveRan {
  std::uint64_t communicator;
  std::uint64_t bytes;  ///< as nccl-tests counts them
  Nanos length;
  std::uint32_t sequence;
  int rank, ranks;
  std::uint16_t nodes;
  std::uint8_t operation;  ///< an index into nccl_functions
};
/// In the order of Operation. NCCL does an all-to-all by sends, and a receive is the other half of one.
inline constexpr std::array nccl_functions{"AllReduce", "AllGather", "ReduceScatter", "AlltoAll",
                                           "Broadcast", "Reduce",    "Send"};

enum class Status : std::uint8_t {
  cupti_watching,
  cupti_missing,
  cupti_refused,  ///< with CUPTI's code
  cupti_yielded,
  nccl_asked,
  nccl_watching,
  nccl_yielded,
};
struct Told {
  Status status;
  int code;
};

using Event = std::variant<Started, KernelsRan, KernelsUnseen, CopyRan, CopyCalled, WaitedForGpu, FileRead, Mapped,
                           Unmapped, CollectiveRan, Told>;

// Notes are large and rare. Each is sent before the events that rest on it.

enum class ReadBy : std::uint8_t { calls, direct_calls, mapping, cufile };

struct FileNamed {
  std::uint64_t file;
  std::uint64_t size;
  ReadBy way;
  std::array<char, 900> path;
};

struct GpuNamed {
  int ordinal;
  std::array<unsigned char, 16> uuid;
};

/// Where a thread was in the program, during a call.
struct Located {
  enum class During : std::uint8_t { start_of_cuda, copy, read } during;
  int thread;
  std::uint64_t subject;  ///< the copy's call, or the file
  Nanos weight;           ///< the time in calls that this one stands for
  python::Thread python;
  python::Place place;
  std::array<std::uint64_t, 24> return_addresses;  ///< innermost first, and then 0
};

using Note = std::variant<FileNamed, GpuNamed, Located>;

}  // namespace gpupath::trace
