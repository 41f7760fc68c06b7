#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "model/machine.hpp"

namespace gpupath::measure {

/// Moves the calling thread to a node's cores, staying within those that it had where some of them are on that node.
void bind_thread(const NumaNode& node);
int usable_cores();

/// Zeroed memory on a NUMA node, in huge pages where the kernel gives them.
class HostMemory {
 public:
  /// Throws std::bad_alloc.
  HostMemory(const NumaNode& node, std::size_t bytes);
  std::byte* data() const { return start_; }
  std::size_t size() const { return bytes_; }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* mapping) const noexcept;
  };
  std::unique_ptr<void, Unmap> mapping_;
  std::byte* start_;
  std::size_t bytes_;
};

/// What this process can still take, going by the kernel and its cgroup.
std::uint64_t available_host_memory();

// `bytes` is a multiple of 8.
void fill_pattern(std::byte* memory, std::size_t bytes, std::uint64_t seed);
std::uint64_t count_wrong_words(const std::byte* memory, std::size_t bytes, std::uint64_t seed);

}  // namespace gpupath::measure
