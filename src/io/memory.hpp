#pragma once
// A caller's memory: where it lives, its registration, and the pieces that it is cut into. The library never starts
// CUDA: in a process that has not, all memory is the host's.

#include <sys/types.h>
#include <cstdint>
#include <memory>
#include <string>
#include "gpupath/file.hpp"
#include "nvidia/context.hpp"

namespace gpupath::io {

/// The driver, if this process has initialised it; else null.
const nvidia::Driver* running_driver();

struct Location {
  nvidia::Context context;  ///< empty for host memory
  CUdevice device = 0;
  bool managed = false;
  std::shared_ptr<nvidia::PrimaryContext> held;  ///< for pooled and mapped memory, which belongs to no context

  std::uintptr_t start = 0, end = 0;  ///< of the GPU's allocation

  bool on_gpu() const { return context.handle != nullptr; }
  bool holds(const void* buffer, std::size_t size) const {
    const auto at = reinterpret_cast<std::uintptr_t>(buffer);
    return at >= start && at < end && size <= end - at;
  }
};

/// Throws Error if the buffer runs past the end of a GPU allocation.
Location locate(const void* buffer, std::size_t size);
/// The driver never gives one id to two allocations. 0 for memory that it does not know.
std::uint64_t allocation_id(const nvidia::Driver& driver, const void* memory);
bool is_pinned(const nvidia::Driver& driver, const void* memory);
nvidia::Context context_of(const nvidia::Driver& driver, CUstream stream);

/// What a Registration holds. A transfer shares it, so it lasts until the transfer ends.
struct Registered {
  Registered(const void* buffer, std::size_t bytes, CompatMode mode);
  Registered(const Registered&) = delete;
  Registered& operator=(const Registered&) = delete;
  ~Registered();

  /// The active registration that a range names, or null. Throws Error if it does not cover that very memory.
  static std::shared_ptr<const Registered> of(const Range& range);

  std::byte* base;
  std::size_t size;
  Location location;
  std::uint64_t allocation;
  std::string refusal;  ///< empty if it is active
  pid_t owner;
};

/// A caller's range, checked and located.
struct Part {
  std::byte* buffer;
  std::size_t size;
  std::uint64_t offset;
  Location location;
  std::shared_ptr<const Registered> registered;
  bool small;                 ///< under the GDS threshold
  std::size_t followers = 0;  ///< the small parts after it that are read together with it
};

/// A stretch of a part that one thread moves.
struct Piece {
  const Part* part;
  std::byte* buffer;
  std::size_t size;
  std::uint64_t offset;

  /// At most `most` bytes, starting `skip` bytes in.
  Piece slice(std::size_t skip, std::size_t most) const {
    return {part, buffer + skip, std::min(most, size - skip), offset + skip};
  }
};

}  // namespace gpupath::io
