#include "collective/host_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

#include "model/units.hpp"

namespace gpupath::collective {

HostMemory::HostMemory(std::uint64_t bytes) {
  if (bytes > 64 * MiB && bytes > free_host_bytes()) throw std::bad_alloc();
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  memory_ = {static_cast<char*>(memory), Unmap{bytes}};
}

void HostMemory::Unmap::operator()(char* memory) const noexcept { munmap(memory, bytes); }

std::uint64_t free_host_bytes() {
  std::uint64_t bytes = std::numeric_limits<std::uint64_t>::max();
  std::ifstream statistics("/proc/meminfo");
  for (std::string word; statistics >> word;) {
    if (std::uint64_t free = 0; word == "MemAvailable:" && statistics >> free) bytes = free * KiB;
  }
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::uint64_t limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace gpupath::collective
