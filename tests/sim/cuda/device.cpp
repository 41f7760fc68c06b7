// Initialisation, devices and contexts.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/text.hpp"
#include "sim/cuda/state.hpp"

using namespace gpupath;
using namespace gpupath::sim;

namespace {

// Plain data, because exit handlers run after a thread's objects are destroyed.
thread_local std::array<CUcontext, 32> context_stack;
thread_local std::size_t depth = 0;

/// CUDA_VISIBLE_DEVICES holds ordinals or the beginnings of UUIDs, and ends at the first entry that is neither.
std::vector<int> visible_cards() {
  const auto& cards = world().cards;
  std::vector<int> all(cards.size());
  std::iota(all.begin(), all.end(), 0);
  std::erase_if(all, [&](int card) { return cards[card].handle_error != 0; });
  std::ranges::stable_sort(all, {}, [&](int card) { return cards[card].cuda_rank; });
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) return all;
  std::vector<int> chosen;
  for (const auto entry : split(list, ',')) {
    const auto named = std::ranges::find_if(all, [&](const int& card) {
      return to_number<long>(entry) == &card - all.data() ||
             (entry.starts_with("GPU-") && cards[card].uuid.starts_with(entry));
    });
    if (named == all.end()) break;
    chosen.push_back(*named);
  }
  return chosen;
}

int card_index(CUdevice device) {
  require(state().initialised, "a call before cuInit");
  require(device >= 0 && device < static_cast<int>(state().visible.size()), "an invalid device");
  return state().visible[device];
}

const Card& card_at(CUdevice device) { return world().cards[card_index(device)]; }

CUresult give(char* buffer, int length, const std::string& text) {
  std::snprintf(buffer, length, "%s", text.c_str());
  return CUDA_SUCCESS;
}

}  // namespace

namespace gpupath::sim {

State& state() {
  static auto* const instance = new State;
  return *instance;
}

CUcontext current() {
  require(depth > 0, "a call that needs a current context, on a thread without one");
  return context_stack[depth - 1];
}

const Card& card_of(CUcontext context) { return world().cards[context->card]; }

void track(const void* handle, const char* kind) {
  const auto held = lock();
  state().handles[handle] = {current(), kind};
}

CUcontext owner_of(const void* handle) {
  const auto held = lock();
  const auto found = state().handles.find(handle);
  require(found != state().handles.end(), "a handle that was destroyed or never made");
  return found->second.first;
}

void forget(const void* handle) {
  const auto held = lock();
  require(state().handles.erase(handle) == 1, "a handle destroyed twice");
}

void require_no_spinning_kernel(CUcontext context) {
  const auto held = lock();
  require(context->spinning_kernels == 0, "an allocation, mapping or load while a kernel spins on that GPU");
}

}  // namespace gpupath::sim

/// For the simulated NVML, whose links train up while a card has a context.
extern "C" bool gpupath_sim_card_is_active(int card) {
  const auto held = lock();
  return state().contexts.contains(card) && state().contexts[card].references > 0;
}

CUresult cuInit(unsigned flags) {
  [[maybe_unused]] static const int injected = [] {
    const char* path = std::getenv("CUDA_INJECTION64_PATH");
    void* library = path == nullptr ? nullptr : dlopen(path, RTLD_NOW);
    return library == nullptr ? 0 : reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
  }();
  const auto held = lock();
  require(flags == 0, "cuInit with flags");
  if (world().cuda_error != 0) return static_cast<CUresult>(world().cuda_error);
  if (!state().initialised) state().visible = visible_cards();
  state().initialised = true;
  return state().visible.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY: *name = "CUDA_ERROR_OUT_OF_MEMORY"; break;
    case CUDA_ERROR_NOT_SUPPORTED: *name = "CUDA_ERROR_NOT_SUPPORTED"; break;
    case CUDA_ERROR_NO_DEVICE: *name = "CUDA_ERROR_NO_DEVICE"; break;
    case CUDA_ERROR_SYSTEM_NOT_READY: *name = "CUDA_ERROR_SYSTEM_NOT_READY"; break;
    case CUDA_ERROR_TOO_MANY_PEERS: *name = "CUDA_ERROR_TOO_MANY_PEERS"; break;
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: *name = "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"; break;
    case CUDA_ERROR_ECC_UNCORRECTABLE: *name = "CUDA_ERROR_ECC_UNCORRECTABLE"; break;
    case CUDA_ERROR_NVLINK_UNCORRECTABLE: *name = "CUDA_ERROR_NVLINK_UNCORRECTABLE"; break;
    case CUDA_ERROR_INVALID_IMAGE: *name = "CUDA_ERROR_INVALID_IMAGE"; break;
    case CUDA_ERROR_NO_BINARY_FOR_GPU: *name = "CUDA_ERROR_NO_BINARY_FOR_GPU"; break;
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: *name = "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"; break;
    default: *name = "CUDA_ERROR_UNKNOWN";
  }
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "a simulated error";
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  require(state().initialised, "a call before cuInit");
  *count = static_cast<int>(state().visible.size());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  card_index(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) { return give(name, length, card_at(device).name); }
CUresult cuDeviceGetPCIBusId(char* id, int length, CUdevice device) { return give(id, length, card_at(device).pci); }

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  std::string digits = card_at(device).uuid.substr(4);
  std::erase(digits, '-');
  for (std::size_t i = 0; i < 16; ++i)
    uuid->bytes[i] = static_cast<char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  // CUDA offers a MIG instance, and not its GPU.
  if (card_at(device).mig || !card_at(device).bus_id) uuid->bytes[4] = 0x11;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  card_index(device);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 16; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 9; break;
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED: *value = 1; break;
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
      *value = world().gpu_takes_host_pointers ? 1 : 0;
      break;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: *value = card_at(device).integrated ? 1 : 0; break;
    default: *value = 0;
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  *can = device != peer && card_at(device).peers[card_index(peer)].access ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const auto held = lock();
  const Card& card = card_at(device);
  if (card.used >= card.memory) return CUDA_ERROR_OUT_OF_MEMORY;
  *context = &state().contexts[card_index(device)];
  // Other threads read the card of a live context without the lock.
  if ((*context)->references == 0) (*context)->card = card_index(device);
  ++(*context)->references;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  auto held = lock();
  CUctx_st& context = state().contexts[card_index(device)];
  require(context.references > 0, "a primary context released once too often");
  if (--context.references > 0) return CUDA_SUCCESS;
  for (const auto& [handle, owner] : state().handles) {
    if (owner.first == &context) violation(std::string("a leaked ") + owner.second);
  }
  for (const auto& entry : state().blocks) require(entry.second.context != &context, "leaked or still pinned memory");
  context.peers.clear();
  if (std::exchange(context.soaked_since, std::nullopt)) unlink(decline_marker(context.card).c_str());
  const std::unique_ptr<CUstream_st> stream(std::exchange(context.default_stream, nullptr));
  held.unlock();
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const auto held = lock();
  require(context != nullptr && context->references > 0, "a dead context made current");
  context_stack.at(depth++) = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (context != nullptr) *context = current();
  require(depth-- > 0, "a pop without a push");
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (depth > 0) --depth;
  return context == nullptr ? CUDA_SUCCESS : cuCtxPushCurrent(context);
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = depth == 0 ? nullptr : current();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = static_cast<CUdevice>(std::ranges::find(state().visible, current()->card) - state().visible.begin());
  return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit /*limit*/, size_t /*value*/) {
  require_no_spinning_kernel(current());
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  const auto held = lock();
  require(flags == 0 && peer != current() && peer->references > 0, "peer access to itself or to a dead context");
  require_no_spinning_kernel(current());
  require_no_spinning_kernel(peer);
  if (!card_of(current()).peers[peer->card].access) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  if (current()->peers.contains(peer)) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  if (!world().nvswitch && current()->peers.size() == 8) return CUDA_ERROR_TOO_MANY_PEERS;
  current()->peers.insert(peer);
  return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  const auto held = lock();
  return current()->peers.erase(peer) == 1 ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}

// A real driver also has the first version, which a program built with CUDA 12's header asks for.
#if CUDA_VERSION >= 13000
#undef cuDeviceGetUuid
extern "C" CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }
#endif
