// A stand-in for CUPTI, on its real headers, with its rules: one subscriber, records only in a client's buffers, and
// no use in a forked child. GPUPATH_SIM_CUPTI=refuse makes it too new for the driver.
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "nvidia/cupti.hpp"
#include "sim/cupti/pretend.hpp"

namespace {

namespace ours = gpupath::nvidia::cupti;

#define SAME_PLACE(own, member, real, its) static_assert(offsetof(ours::own, member) == offsetof(real, its))
SAME_PLACE(Copy, from, CUpti_ActivityMemcpy5, srcKind);
SAME_PLACE(Copy, correlation, CUpti_ActivityMemcpy5, correlationId);
SAME_PLACE(Copy, start, CUpti_ActivityMemset4, start);
SAME_PLACE(PeerCopy, correlation, CUpti_ActivityMemcpyPtoP4, correlationId);
SAME_PLACE(Kernel, name, CUpti_ActivityKernel9, name);
SAME_PLACE(Graph, start, CUpti_ActivityGraphTrace, start);
SAME_PLACE(Call, correlation, CUpti_CallbackData, correlationId);
static_assert(static_cast<int>(ours::Activity::graph) == CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
static_assert(static_cast<int>(ours::Activity::fill) == CUPTI_ACTIVITY_KIND_MEMSET);

constexpr std::size_t record_room = 256;

struct State {
  std::recursive_mutex mutex;
  pid_t owner = getpid();
  CUpti_CallbackFunc subscriber = nullptr;
  std::set<CUpti_CallbackId> callbacks;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_BuffersCallbackRequestFunc give = nullptr;
  CUpti_BuffersCallbackCompleteFunc take = nullptr;
  std::uint8_t* buffer = nullptr;
  std::size_t size = 0, filled = 0;
  std::uint32_t correlation = 0;
  int records = 0;
};
// It outlives the exit handlers, as CUPTI's does.
State& state = *new State;

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "simulated driver: CUPTI saw %s\n", otherwise);
  std::abort();
}

std::unique_lock<std::recursive_mutex> lock() {
  require(state.owner == getpid(), "a call in a forked child");
  return std::unique_lock(state.mutex);
}

/// The wall clock, as CUPTI's is by default.
std::uint64_t timestamp() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void hand_over() {
  if (state.buffer != nullptr) state.take(nullptr, 0, state.buffer, state.size, state.filled);
  state.buffer = nullptr;
  state.size = state.filled = 0;
}

template <class Record>
void run_and_record(Record record, int microseconds) {
  static_assert(sizeof record <= record_room);
  record.start = timestamp();
  std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
  record.end = timestamp();
  const auto held = lock();
  if (!state.kinds.contains(record.kind) || state.give == nullptr) return;
  if (state.filled + record_room > state.size) {
    hand_over();
    std::size_t most = 0;
    state.give(&state.buffer, &state.size, &most);
  }
  std::memcpy(state.buffer + state.filled, &record, sizeof record);
  state.filled += record_room;
  ++state.records;
}

const std::map<CUpti_CallbackId, const char*> names{
    {CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2, "cuMemcpyHtoDAsync_v2"},
    {CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2, "cuMemcpyDtoHAsync_v2"},
    {CUPTI_DRIVER_TRACE_CBID_cuMemcpyPeerAsync, "cuMemcpyPeerAsync"},
    {CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, "cuStreamSynchronize"},
    {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, "cuLaunchKernel"}};

void driver_call(CUpti_CallbackId id, const void* arguments, const auto& work) {
  auto held = lock();
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER, .functionName = names.at(id), .functionParams = arguments};
  data.correlationId = ++state.correlation;
  const CUpti_CallbackFunc subscriber = state.callbacks.contains(id) ? state.subscriber : nullptr;
  held.unlock();
  if (subscriber != nullptr) subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  work(data.correlationId);
  data.callbackSite = CUPTI_API_EXIT;
  if (subscriber != nullptr) subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

}  // namespace

void pretend_copy(void* host, std::size_t bytes, int to_gpu, int pinned, int microseconds) {
  void* const device = reinterpret_cast<void*>(0x7100'0000'0000);
  const struct {
    void *to, *from;
    std::size_t bytes;
  } arguments{to_gpu != 0 ? device : host, to_gpu != 0 ? host : device, bytes};
  const auto id =
      to_gpu != 0 ? CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2 : CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2;
  driver_call(id, &arguments, [&](std::uint32_t correlation) {
    CUpti_ActivityMemcpy5 record{.kind = CUPTI_ACTIVITY_KIND_MEMCPY, .bytes = bytes, .correlationId = correlation};
    record.srcKind = pinned != 0 ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    record.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    if (to_gpu == 0) std::swap(record.srcKind, record.dstKind);
    run_and_record(record, microseconds);
  });
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, nullptr, [](std::uint32_t) {});
}

void pretend_peer_copy(std::size_t bytes, int from, int to, int microseconds) {
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuMemcpyPeerAsync, nullptr, [&](std::uint32_t correlation) {
    CUpti_ActivityMemcpyPtoP4 record{.kind = CUPTI_ACTIVITY_KIND_MEMCPY2, .bytes = bytes, .correlationId = correlation};
    record.srcDeviceId = from;
    record.dstDeviceId = to;
    run_and_record(record, microseconds);
  });
}

void pretend_kernel(const char* name, int microseconds) {
  static std::set<std::string>& kept = *new std::set<std::string>;
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, nullptr, [&](std::uint32_t) {
    CUpti_ActivityKernel9 record{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
    record.name = (lock(), kept.insert(name).first->c_str());
    run_and_record(record, microseconds);
  });
}

int pretend_records_made() { return (lock(), state.records); }

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  *version = CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
  *time = timestamp();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* /*own*/) {
  const auto held = lock();
  if (std::getenv("GPUPATH_SIM_CUPTI") != nullptr) return CUPTI_ERROR_NOT_INITIALIZED;
  if (state.subscriber != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  require(state.kinds.empty() && state.buffer == nullptr, "a new client while the last one's records are under way");
  state.subscriber = callback;
  state.records = 0;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  const auto held = lock();
  require(handle != nullptr && state.subscriber != nullptr, "an unsubscription with no subscriber");
  state.subscriber = nullptr;
  state.callbacks.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || !names.contains(id)) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = names.at(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain /*domain*/,
                                CUpti_CallbackId id) {
  const auto held = lock();
  require(handle != nullptr && on == 1, "a callback with no subscriber");
  require(id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, "a callback for each launch, which is slow");
  state.callbacks.insert(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc give,
                                           CUpti_BuffersCallbackCompleteFunc take) {
  const auto held = lock();
  state.give = give;
  state.take = take;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const auto held = lock();
  require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "a request for the kernel records that make them run one by one");
  state.kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const auto held = lock();
  state.kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t /*flags*/) {
  const auto held = lock();
  if (state.take == nullptr) return CUPTI_ERROR_INVALID_OPERATION;
  hand_over();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t filled, CUpti_Activity** record) {
  std::uint8_t* const next = *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + record_room;
  if (next >= buffer + filled) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/, std::size_t* dropped) {
  *dropped = 0;
  return CUPTI_SUCCESS;
}
