#include "measure/host_memory.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <thread>

#include "measure/protocol.hpp"
#include "model/text.hpp"
#include "model/units.hpp"

namespace gpupath::measure {
namespace {

constexpr std::size_t huge_page = 2 * MiB;

/// Room for 8,192 cores.
struct CoreSet {
  std::array<cpu_set_t, 8> words{};
  static constexpr std::size_t size = sizeof(words);
  cpu_set_t* get() { return words.data(); }
};

CoreSet process_cores() {
  CoreSet cores;
  sched_getaffinity(getpid(), CoreSet::size, cores.get());
  return cores;
}

}  // namespace

void bind_thread(const NumaNode& node) {
  CoreSet of_node;
  for (const int core : parse_ranges(node.cpus.value_or(""))) CPU_SET_S(core, CoreSet::size, of_node.get());
  CoreSet both = process_cores();
  CPU_AND_S(CoreSet::size, both.get(), both.get(), of_node.get());
  sched_setaffinity(0, CoreSet::size, CPU_COUNT_S(CoreSet::size, both.get()) > 0 ? both.get() : of_node.get());
}

int usable_cores() {
  CoreSet cores = process_cores();
  return CPU_COUNT_S(CoreSet::size, cores.get());
}

HostMemory::HostMemory(const NumaNode& node, std::size_t bytes) : bytes_(bytes) {
  const std::size_t mapped = bytes + 2 * huge_page;
  void* mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {mapping, Unmap{mapped}};
  start_ = static_cast<std::byte*>(mapping) + (huge_page - reinterpret_cast<std::uintptr_t>(mapping) % huge_page);
  madvise(mapping, mapped, MADV_HUGEPAGE);

  // Containers often forbid mbind, so the pages are also first touched from the node's own cores.
  std::vector<unsigned long> mask(node.index / 64 + 2);
  mask[node.index / 64] = 1UL << node.index % 64;
  syscall(SYS_mbind, mapping, mapped, MPOL_PREFERRED, mask.data(), mask.size() * 64, 0);
  std::thread([&] {
    bind_thread(node);
    for (std::size_t offset = 0; offset < bytes; offset += 4 * KiB) start_[offset] = std::byte{0};
  }).join();
}

void HostMemory::Unmap::operator()(void* mapping) const noexcept { munmap(mapping, bytes); }

std::uint64_t available_host_memory() {
  std::uint64_t available = std::numeric_limits<std::uint64_t>::max();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (std::uint64_t kibibytes = 0; word == "MemAvailable:" && meminfo >> kibibytes) available = kibibytes * KiB;
  }
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::uint64_t limit = 0; std::ifstream(path) >> limit) available = std::min(available, limit);
  }
  return available;
}

void fill_pattern(std::byte* memory, std::size_t bytes, std::uint64_t seed) {
  auto* words = reinterpret_cast<std::uint64_t*>(memory);
  for (std::size_t i = 0; i < bytes / 8; ++i) words[i] = pattern(seed, i);
}

std::uint64_t count_wrong_words(const std::byte* memory, std::size_t bytes, std::uint64_t seed) {
  const auto* words = reinterpret_cast<const std::uint64_t*>(memory);
  // This loop vectorises on any CPU, and the counting one does not.
  std::uint64_t differences = 0;
  for (std::size_t i = 0; i < bytes / 8; ++i) differences |= words[i] ^ pattern(seed, i);
  std::uint64_t wrong = 0;
  for (std::size_t i = 0; differences != 0 && i < bytes / 8; ++i) wrong += words[i] != pattern(seed, i) ? 1 : 0;
  return wrong;
}

}  // namespace gpupath::measure
