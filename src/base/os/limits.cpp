
#include "base/os/limits.hpp"
#include <sched.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <sstream>
#include "base/os/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gpupath::os {
namespace {

namespace fs = std::filesystem;

std::istringstream words_in(const fs::path& file) { return std::istringstream(read_file(file).value_or("")); }

/// The folders of this process's control group and of those above it, in version 1 and 2. A container may mount its own
/// group as the top one, so some of them need not exist.
std::vector<fs::path> control_groups(const fs::path& root, std::string_view controller) {
  const fs::path unified = root / "sys/fs/cgroup";
  std::vector<fs::path> folders{unified, unified / controller};
  std::istringstream table = words_in(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(table, id, ':') && std::getline(table, controllers, ':') && std::getline(table, group)) {
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), controller) == 0) continue;
    fs::path folder = controllers.empty() ? unified : unified / controller;
    for (const auto& name : fs::path(group).relative_path()) folders.push_back(folder /= name);
  }
  return folders;
}

/// The number after `key` in a table such as meminfo.
std::optional<std::uint64_t> entry(const fs::path& file, std::string_view key) {
  std::istringstream table = words_in(file);
  for (std::string word; table >> word;) {
    if (std::uint64_t value = 0; word == key && table >> value) return value;
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t free_memory(const fs::path& root) {
  const auto available = entry(root / "proc/meminfo", "MemAvailable:");
  std::uint64_t bytes = available ? *available * KiB : std::numeric_limits<std::uint64_t>::max();
  for (const auto& group : control_groups(root, "memory")) {
    // A group's page cache gives way, so only its anonymous memory counts as taken.
    for (const auto& [file, key] : {std::pair{"memory.max", "anon"}, {"memory.limit_in_bytes", "total_rss"}}) {
      if (std::uint64_t limit = 0; words_in(group / file) >> limit) {
        bytes = std::min(bytes, limit - std::min(limit, entry(group / "memory.stat", key).value_or(0)));
      }
    }
  }
  return bytes;
}

std::optional<unsigned> core_quota(const fs::path& root) {
  std::optional<unsigned> tightest;
  for (const auto& group : control_groups(root, "cpu")) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(words_in(group / "cpu.max") >> quota >> period)) {
      words_in(group / "cpu.cfs_quota_us") >> quota;
      words_in(group / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) continue;
    const auto cores = static_cast<unsigned>((quota + period - 1) / period);
    tightest = std::min(cores, tightest.value_or(cores));
  }
  return tightest;
}

namespace {

/// Room for 8,192 cores.
struct CoreSet {
  std::array<cpu_set_t, 8> words{};
  static constexpr std::size_t size = sizeof(words);
  cpu_set_t* get() { return words.data(); }
  unsigned count() const { return CPU_COUNT_S(size, words.data()); }
};

CoreSet affinity_of(pid_t thread) {
  CoreSet cores;
  if (sched_getaffinity(thread, CoreSet::size, cores.get()) != 0) {
    for (long core = sysconf(_SC_NPROCESSORS_ONLN); core-- > 0;) CPU_SET_S(core, CoreSet::size, cores.get());
  }
  return cores;
}

}  // namespace

unsigned usable_cores() {
  // A static's initialiser holds a lock, which a child that was forked meanwhile would wait for in vain.
  static constinit std::atomic<unsigned> quota{0};
  if (quota == 0) quota = core_quota().value_or(~0U);
  return std::clamp(affinity_of(0).count(), 1U, quota.load());
}

unsigned process_cores() { return affinity_of(getpid()).count(); }

void bind_thread(std::string_view cpus) {
  CoreSet of_node;
  for (const int core : parse_ranges(cpus)) CPU_SET_S(core, CoreSet::size, of_node.get());
  CoreSet both = affinity_of(getpid());
  CPU_AND_S(CoreSet::size, both.get(), both.get(), of_node.get());
  sched_setaffinity(0, CoreSet::size, both.count() > 0 ? both.get() : of_node.get());
}

}  // namespace gpupath::os
