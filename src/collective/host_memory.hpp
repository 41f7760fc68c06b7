#pragma once

#include <cstdint>
#include <memory>

namespace gpupath::collective {

/// Zeroed, page-aligned memory.
class HostMemory {
 public:
  /// Throws std::bad_alloc, also where the system would promise more than it has free.
  explicit HostMemory(std::uint64_t bytes);
  char* data() const { return memory_.get(); }

 private:
  struct Unmap {
    std::uint64_t bytes;
    void operator()(char* memory) const noexcept;
  };
  std::unique_ptr<char, Unmap> memory_;
};

/// What can be allocated without swapping, within this process's control group.
std::uint64_t free_host_bytes();

}  // namespace gpupath::collective
