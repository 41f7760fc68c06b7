// Logs, and calls a profiler, as NCCL does, for a made-up job of two ranks on one host.
#include <dlfcn.h>
#include <strings.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "nvidia/nccl_profiler.hpp"

extern "C" void run_rank(int rank, const char* transport) {
  const char* level = std::getenv("NCCL_DEBUG");
  if (level == nullptr) return;
  const char* path = std::getenv("NCCL_DEBUG_FILE");
  FILE* log = path != nullptr ? std::fopen(path, "w") : stdout;
  setvbuf(log, nullptr, _IONBF, 0);
  const std::string self = std::to_string(rank);
  const std::string other = std::to_string(1 - rank);
  const std::string lead = "node:" + std::to_string(getpid()) + ":1 [" + self + "] ";
  const auto say = [&](const std::string& line) { std::fwrite(line.data(), 1, line.size(), log); };
  if (strcasecmp(level, "INFO") == 0) {
    say(lead + "NCCL INFO NCCL version 2.28.9+cuda13.0\n");
    say(lead + "NCCL INFO comm 0x1 rank " + self + " nRanks 2 nNodes 1 localRanks 2 localRank " + self + " MNNVL 0\n");
    say(lead + "NCCL INFO Channel 00/0 : " + self + '[' + self + "] -> " + other + '[' + other + "] via " + transport +
        '\n');
  } else {
    say("NCCL version 2.28.9+cuda13.0\n");
  }
  say('\n' + lead + "init.cc:1 NCCL WARN a made-up warning\n");
  if (strcasecmp(level, "WARN") != 0) say('\n' + lead + "init.cc:2 NCCL ATTN a made-up notice\n");
}

namespace {

template <class TypeBits, class Plugin>
void run_through(const Plugin& plugin, void* context, int& mask, int rank, std::span<const int> microseconds) {
  const auto is_wanted = [&](int kind) { return (std::atomic_ref(mask).load(std::memory_order_relaxed) & kind) != 0; };
  using namespace gpupath::nvidia::profiler;
  constexpr int channels = 2;
  for (std::uint64_t i = 0; i < microseconds.size(); ++i) {
    const std::uint64_t nanoseconds = microseconds[i] * std::uint64_t{1000};
    Event<TypeBits> queued{.type = collective, .rank = rank};
    queued.collective = {i, "AllGather", nullptr, nullptr, 1 << 20, 0, "ncclBfloat16", channels};
    void* handle = nullptr;
    if (is_wanted(collective)) plugin.start_event(context, &handle, &queued);
    if (handle != nullptr) plugin.stop_event(handle);
    // The channels run a little apart.
    for (std::uint64_t channel = 0; channel < channels && is_wanted(kernel_channel); ++channel) {
      Event<TypeBits> running{.type = kernel_channel, .parent = handle};
      running.kernel_channel.started = 1000 + channel;
      const std::uint64_t stopped = 1000 + nanoseconds - channel;
      void* own = nullptr;
      plugin.start_event(context, &own, &running);
      if (own != nullptr) plugin.note_state(own, kernel_channel_stopped, &stopped);
      if (own != nullptr) plugin.stop_event(own);
    }
  }
  plugin.finish(context);
}

}  // namespace

/// Loads a profiler as NCCL does, by that version of the interface, and tells it of all-gathers of 2 MiB a rank.
extern "C" void run_timed(int version, int rank, int ranks, unsigned count, const int* microseconds) {
  using namespace gpupath::nvidia::profiler;
  const char* name = std::getenv("NCCL_PROFILER_PLUGIN");
  void* library = name == nullptr ? nullptr : dlopen(name, RTLD_NOW);
  void* found = library == nullptr ? nullptr : dlsym(library, ("ncclProfiler_v" + std::to_string(version)).c_str());
  static int mask = 0;
  void* context = nullptr;
  if (found != nullptr && version == 4) {
    const auto& plugin = *static_cast<PluginV4*>(found);
    plugin.start(&context, &mask, "world", 0xabc, 1, ranks, rank, nullptr);
    run_through<std::uint8_t>(plugin, context, mask, rank, {microseconds, count});
  } else if (found != nullptr) {
    const auto& plugin = *static_cast<PluginV5*>(found);
    plugin.start(&context, 0xabc, &mask, "world", 1, ranks, rank, nullptr);
    run_through<std::uint64_t>(plugin, context, mask, rank, {microseconds, count});
  }
}

/// The same for one of two ranks, whose times are all alike.
extern "C" void run_collectives(int version, int rank, int count, int microseconds) {
  run_timed(version, rank, 2, count, std::vector<int>(count, microseconds).data());
}
