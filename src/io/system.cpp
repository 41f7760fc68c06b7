#include "io/system.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <system_error>
#include <thread>

#include "gpupath/file.hpp"

namespace gpupath::io {
namespace {

unsigned quota_in_cores() {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<unsigned>((quota + period - 1) / period) : ~0U;
}

}  // namespace

void fail(std::string_view action, std::string_view path, int code) {
  const char* hint = code == EFAULT ? " (the buffer is not memory that this process can use; after fork, GPU memory "
                                      "is not)"
                                    : "";
  throw Error(code, fmt::format("cannot {} {}: {}{}", action, path, std::generic_category().message(code), hint));
}

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

unsigned usable_cores() {
  static const unsigned quota = quota_in_cores();
  cpu_set_t allowed;
  const unsigned cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  return std::max(1U, std::min(cores, quota));
}

void Unmap::operator()(std::byte* memory) const noexcept { munmap(memory, size); }

Mapping map_file(int descriptor, std::uint64_t offset, std::size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, static_cast<off_t>(offset));
  return {memory == MAP_FAILED ? nullptr : static_cast<std::byte*>(memory), Unmap{size}};
}

Mapping map_memory(std::size_t size) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  size = round_up(size, page_size());
  void* region = mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (region == MAP_FAILED) fail("allocate", "a staging buffer", errno);
  auto* const first = static_cast<std::byte*>(region);
  const auto address = reinterpret_cast<std::uintptr_t>(region);
  const std::size_t lead = round_up(address, huge_page) - address;
  if (lead > 0) munmap(first, lead);
  munmap(first + lead + size, huge_page - lead);
  madvise(first + lead, size, MADV_HUGEPAGE);
  madvise(first + lead, size, MADV_DONTFORK);
  return {first + lead, Unmap{size}};
}

}  // namespace gpupath::io
