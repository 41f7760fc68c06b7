#pragma once
// The system calls under the engine.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace gpupath::io {

enum class Direction { read, write };

/// What O_DIRECT and cuFile want offsets, sizes and addresses to be multiples of.
inline constexpr std::size_t block_size = 4096;

constexpr std::uint64_t round_down(std::uint64_t value, std::uint64_t step) { return value - value % step; }
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t step) { return round_down(value + step - 1, step); }
inline bool is_aligned(const void* memory, std::uint64_t offset, std::size_t size) {
  return (reinterpret_cast<std::uintptr_t>(memory) | offset | size) % block_size == 0;
}

/// Throws Error with "cannot ACTION PATH: the errno's text".
[[noreturn]] void fail(std::string_view action, std::string_view path, int code);

std::size_t page_size();
/// The cores that this process may run on, or fewer if its cgroup's quota says so.
unsigned usable_cores();

struct Unmap {
  std::size_t size;
  void operator()(std::byte* memory) const noexcept;
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

/// Read-only; null where the file cannot be mapped. Never touch it: that raises SIGBUS if the file shrinks.
Mapping map_file(int descriptor, std::uint64_t offset, std::size_t size);
/// In huge pages where the kernel has them, which pin faster and are read faster. A forked child does not get it.
Mapping map_memory(std::size_t size);

}  // namespace gpupath::io
