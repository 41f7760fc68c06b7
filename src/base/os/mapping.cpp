
#include "base/os/mapping.hpp"
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <thread>
#include "base/os/limits.hpp"
#include "base/units.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace gpupath::os {
namespace {

std::byte* map_anonymous(std::size_t size, int flags) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return static_cast<std::byte*>(memory);
}

}  // namespace

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

void Unmap::operator()(std::byte* memory) const noexcept { munmap(memory, size); }

Mapping map_file(int descriptor, std::uint64_t offset, std::size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, static_cast<off_t>(offset));
  return {memory == MAP_FAILED ? nullptr : static_cast<std::byte*>(memory), Unmap{size}};
}

Mapping map_memory(std::size_t size) {
  constexpr std::size_t huge_page = 2 * MiB;
  size = round_up(size, page_size());
  std::byte* const first = map_anonymous(size + huge_page, 0);
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  const std::size_t lead = round_up(address, huge_page) - address;
  if (lead > 0) munmap(first, lead);
  munmap(first + lead + size, huge_page - lead);
  madvise(first + lead, size, MADV_HUGEPAGE);
  madvise(first + lead, size, MADV_DONTFORK);
  return {first + lead, Unmap{size}};
}

Mapping map_memory_on(int node, std::string_view cpus, std::size_t size) {
  Mapping memory = map_memory(size);
  // Containers often forbid mbind, so the pages are also first touched from the node's own cores.
  std::vector<unsigned long> mask(node / 64 + 2);
  mask[node / 64] = 1UL << node % 64;
  syscall(SYS_mbind, memory.get(), size, MPOL_PREFERRED, mask.data(), mask.size() * 64, 0);
  std::thread([&] {
    bind_thread(cpus);
    for (std::size_t offset = 0; offset < size; offset += 4 * KiB) memory.get()[offset] = std::byte{0};
  }).join();
  return memory;
}

Mapping map_present_memory(std::size_t size) {
  if (size > 64 * MiB && size > free_memory()) throw std::bad_alloc();
  return {map_anonymous(size, MAP_POPULATE), Unmap{size}};
}

void evict_from_cache([[maybe_unused]] std::span<const std::byte> memory) {
#if defined(__x86_64__)
  constexpr std::size_t line = 64;
  unsigned ignored = 0;
  unsigned features = 0;
  if (__get_cpuid_count(7, 0, &ignored, &features, &ignored, &ignored) == 0 || (features & bit_CLFLUSHOPT) == 0) return;
  for (std::size_t offset = 0; offset < memory.size(); offset += line) {
    asm volatile("clflushopt %0" : : "m"(memory[offset]) : "memory");
  }
  asm volatile("mfence" : : : "memory");
#endif
}

}  // namespace gpupath::os
