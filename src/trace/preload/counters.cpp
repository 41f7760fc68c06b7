#include "trace/preload/counters.hpp"

#include <cufile.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "nvidia/cufile_stats.hpp"
#include "trace/events.hpp"
#include "trace/preload/preload.hpp"

namespace gpupath::trace {
namespace {

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/// The process in which counting began: a forked child must leave cuFile, and the lock, alone.
std::atomic<pid_t> counting_in{0};
std::atomic<std::int64_t> next_glance{0};
std::atomic<const char*> counted_library{nullptr};
bool started = false;
int users_level = 0;
CUfileError_t (*read_stats)(void*) = nullptr;
nvidia::CuFileStats stats;

struct Gpu {
  nvidia::GpuUuid uuid;
  nvidia::CuFileGpuCounts last;
};
std::array<Gpu, 64> gpus{};
int gpu_count = 0;

template <class Result = CUfileError_t, class... Arguments>
bool call(const char* soname, const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<Result (*)(Arguments...)>(loaded_function(soname, name));
  if (function == nullptr) return false;
  if constexpr (std::is_same_v<Result, CUresult>) {
    return function(arguments...) == CUDA_SUCCESS;
  } else {
    return function(arguments...).err == CU_FILE_SUCCESS;
  }
}

bool cufile(const char* name, auto... arguments) { return call(counted_library, name, arguments...); }
bool cuda(const char* name, auto... arguments) { return call<CUresult>("libcuda.so.1", name, arguments...); }

void list_gpus() {
  int count = 0;
  cuda("cuDeviceGetCount", &count);
  for (gpu_count = 0; gpu_count < count && gpu_count < static_cast<int>(gpus.size()); ++gpu_count) {
    CUdevice device = 0;
    if (!cuda("cuDeviceGet", &device, gpu_count) || !cuda("cuDeviceGetUuid_v2", gpus[gpu_count].uuid.data(), device))
      break;
  }
}

void add_gain(TraceRecord::Side& side, const nvidia::CuFileCounts& now, nvidia::CuFileCounts& last) {
  if (now.total < last.total || now.nvfs < last.nvfs || now.p2pdma < last.p2pdma || now.posix < last.posix ||
      now.errors < last.errors)
    last = {};
  side.total += now.total - last.total;
  side.p2pdma += now.p2pdma - last.p2pdma;
  side.nvfs += now.nvfs - last.nvfs;
  side.posix += now.posix - last.posix;
  side.errors += now.errors - last.errors;
  last = now;
}

void look_locked() {
  if (!started || read_stats == nullptr) return;
  stats = {};
  if (read_stats(stats.data()).err != CU_FILE_SUCCESS) return;
  if (gpu_count == 0) list_gpus();
  for (int i = 0; i < gpu_count; ++i) {
    const auto counts = stats.of(gpus[i].uuid).value_or(nvidia::CuFileGpuCounts{});
    add_gain(record().reads, counts.reads, gpus[i].last.reads);
    add_gain(record().writes, counts.writes, gpus[i].last.writes);
  }
}

/// cuFile 1.15 can crash in its exit handlers if statistics are on. This runs before them, and puts things back.
void before_exit() {
  if (counting_in != getpid()) return;
  pthread_mutex_lock(&mutex);
  look_locked();
  if (started && read_stats != nullptr) {
    if (users_level == 0) cufile("cuFileStatsStop");
    cufile("cuFileSetStatsLevel", users_level);
  }
  started = false;
  read_stats = nullptr;
  pthread_mutex_unlock(&mutex);
}

void start_statistics() {
  bool skips_topology = false;
  cufile("cuFileGetParameterBool", nvidia::skip_topology_parameter, &skips_topology);
  const char* variable = real_getenv(nvidia::skip_topology_variable);
  read_stats = nullptr;
  if (nvidia::statistics_would_crash(record().cufile_version, skips_topology, variable)) return;
  if (cufile("cuFileSetStatsLevel", 3)) cufile("cuFileStatsStart");
  read_stats = reinterpret_cast<decltype(read_stats)>(loaded_function(counted_library, "cuFileGetStatsL3"));
}

}  // namespace

void start_counting(const void* function) {
  pid_t earlier = 0;
  const bool first = counting_in.compare_exchange_strong(earlier, getpid());
  if (!first && earlier != getpid()) return;
  pthread_mutex_lock(&mutex);
  if (first) counted_library = library_at(function);
  if (!started && counted_library != nullptr && library_at(function) == counted_library) {
    note_surroundings();
    cufile("cuFileGetVersion", &record().cufile_version);
    constexpr int force_compat_mode = 2;
    cufile("cuFileGetParameterBool", force_compat_mode, &record().compat_forced);
    if (first) cufile("cuFileGetStatsLevel", &users_level);
    start_statistics();
    started = true;
    look_locked();
  }
  pthread_mutex_unlock(&mutex);
  if (first) std::atexit(before_exit);
}

void look_at_counters() {
  if (counting_in != getpid()) return;
  pthread_mutex_lock(&mutex);
  look_locked();
  pthread_mutex_unlock(&mutex);
}

void glance_at_counters() {
  const std::int64_t start = now();
  if (start < next_glance || counting_in != getpid() || pthread_mutex_trylock(&mutex) != 0) return;
  look_locked();
  next_glance = start + 100 * (now() - start);
  pthread_mutex_unlock(&mutex);
}

void counting_may_have_ended() {
  if (counting_in != getpid()) return;
  auto* users = reinterpret_cast<long (*)()>(loaded_function(counted_library, "cuFileUseCount"));
  pthread_mutex_lock(&mutex);
  if (users == nullptr || users() <= 0) started = false;
  pthread_mutex_unlock(&mutex);
}

}  // namespace gpupath::trace
