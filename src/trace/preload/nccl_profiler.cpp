// The plug-in for NCCL's profiler interface. A handle is a number and no address, so a late event harms nothing.
#include "nvidia/nccl_profiler.hpp"

#include <pthread.h>

#include <cstdlib>

#include "trace/preload/events.hpp"
#include "trace/preload/preload.hpp"

namespace gpupath::trace {
namespace {

namespace profiler = nvidia::profiler;

struct Communicator {
  std::uint64_t id;
  int nodes, ranks, rank;
};

/// A collective from its queueing until its last channel stops. Only those have the time that it ran.
struct Queued {
  std::uintptr_t number;
  CollectiveRan event;
  int channels_left;
  std::uint64_t started, stopped;
};

pthread_mutex_t queue_mutex = PTHREAD_MUTEX_INITIALIZER;
std::array<Queued, 4096> queue{};
std::uintptr_t last_number = 0;
/// NCCL's own variable, which says what it reports.
std::atomic<int*> event_mask{nullptr};

/// Timing the channels costs the GPU and NCCL's thread a little, so it stops outside the window.
void follow_phase() {
  const int calls = profiler::collective | profiler::send_or_receive;
  const int wanted = phase() == Phase::ended ? 0 : phase() == Phase::waiting ? calls : calls | profiler::kernel_channel;
  std::atomic_ref(*event_mask).store(wanted, std::memory_order_relaxed);
}

int start_v5(void** context, std::uint64_t id, int* mask, const char* /*name*/, int nodes, int ranks, int rank,
             void* /*logger*/) {
  *context = std::malloc(sizeof(Communicator));
  if (*context != nullptr) *static_cast<Communicator*>(*context) = {id, nodes, ranks, rank};
  event_mask = mask;
  follow_phase();
  if (phase() != Phase::ended) send(Told{Status::nccl_watching});
  return 0;
}

int start_v4(void** context, int* mask, const char* name, std::uint64_t id, int nodes, int ranks, int rank,
             void* logger) {
  return start_v5(context, id, mask, name, nodes, ranks, rank, logger);
}

/// The name ends in its bits, but for the types of one byte, some of which have none.
std::uint64_t element_bytes(std::string_view name) {
  return name.ends_with("64") ? 8 : name.ends_with("32") ? 4 : name.ends_with("16") ? 2 : 1;
}

void* enqueue(const Communicator& own, const char* function, const char* element, std::uint64_t count,
              std::uint64_t sequence, int channels) {
  if (function == nullptr || element == nullptr) return nullptr;
  const auto* known = std::ranges::find(nccl_functions, std::string_view(function));
  if (known == nccl_functions.end()) return nullptr;
  const auto operation = static_cast<std::uint8_t>(known - nccl_functions.begin());
  const bool counts_one_share = operation >= 1 && operation <= 3;
  const CollectiveRan event{.communicator = own.id,
                            .bytes = count * element_bytes(element) * (counts_one_share ? own.ranks : 1),
                            .sequence = static_cast<std::uint32_t>(sequence),
                            .rank = own.rank,
                            .ranks = own.ranks,
                            .nodes = static_cast<std::uint16_t>(own.nodes),
                            .operation = operation};
  pthread_mutex_lock(&queue_mutex);
  const std::uintptr_t number = ++last_number;
  queue[number % queue.size()] = {number, event, std::max(channels, 1), ~std::uint64_t{0}, 0};
  pthread_mutex_unlock(&queue_mutex);
  // A channel's handle is one more.
  return reinterpret_cast<void*>(2 * number);
}

void update(const void* handle, const auto& change) {
  const std::uintptr_t number = reinterpret_cast<std::uintptr_t>(handle) / 2;
  pthread_mutex_lock(&queue_mutex);
  if (Queued& queued = queue[number % queue.size()]; number != 0 && queued.number == number) change(queued);
  pthread_mutex_unlock(&queue_mutex);
}

template <class TypeBits>
int start_event(void* context, void** handle, const profiler::Event<TypeBits>* event) {
  *handle = nullptr;
  if (event->type == profiler::kernel_channel) {
    update(event->parent, [&](Queued& queued) {
      queued.started = std::min(queued.started, event->kernel_channel.started);
      *handle = reinterpret_cast<void*>(2 * queued.number + 1);
    });
    return 0;
  }
  const bool is_collective = event->type == profiler::collective;
  if (context == nullptr || (!is_collective && event->type != profiler::send_or_receive)) return 0;
  follow_phase();
  if (phase() != Phase::recording) return 0;
  const auto& own = *static_cast<const Communicator*>(context);
  const auto& all = event->collective;
  const auto& one = event->send_or_receive;
  *handle = is_collective ? enqueue(own, all.function, all.element, all.count, all.sequence, all.channels)
                          : enqueue(own, one.function, one.element, one.count, 0, 1);
  return 0;
}

int note_state(void* handle, int state, const std::uint64_t* time) {
  if (state != profiler::kernel_channel_stopped || time == nullptr) return 0;
  update(handle, [&](Queued& queued) {
    queued.stopped = std::max(queued.stopped, *time);
    if (--queued.channels_left != 0 || queued.stopped < queued.started || phase() != Phase::recording) return;
    queued.event.length = static_cast<Nanos>(queued.stopped - queued.started);
    send(queued.event);
  });
  return 0;
}

int stop_event(void* /*handle*/) { return 0; }

int finish(void* context) {
  std::free(context);
  return 0;
}

}  // namespace
}  // namespace gpupath::trace

using namespace gpupath::trace;

GPUPATH_EXPORT const profiler::PluginV4 ncclProfiler_v4{"gpupath",  start_v4,   start_event<std::uint8_t>,
                                                        stop_event, note_state, finish};
GPUPATH_EXPORT const profiler::PluginV5 ncclProfiler_v5{"gpupath",  start_v5,   start_event<std::uint64_t>,
                                                        stop_event, note_state, finish};
