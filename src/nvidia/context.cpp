#include "nvidia/context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.hpp"

namespace gpupath::nvidia {
namespace {

constexpr std::array unsuited_kernels{
    CUDA_ERROR_INVALID_IMAGE,          CUDA_ERROR_NO_BINARY_FOR_GPU,       CUDA_ERROR_INVALID_PTX,
    CUDA_ERROR_JIT_COMPILER_NOT_FOUND, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, CUDA_ERROR_JIT_COMPILATION_DISABLED};

/// The current context's GPU, and its driver.
std::string what_kernels_meet(const Driver& driver) {
  int version = 0;
  CUdevice device = 0;
  CudaCall<decltype(::cuDriverGetVersion)>(driver.library, "cuDriverGetVersion")(&version);
  CudaCall<decltype(::cuCtxGetDevice)>(driver.library, "cuCtxGetDevice")(&device);
  return fmt::format("the driver is for CUDA {}.{}, and the GPU is sm_{}{}", version / 1000, version % 1000 / 10,
                     attribute(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                     attribute(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
}

/// Clean-up cannot report failure, and after a device fault every call fails anyway.
template <class Call, class Argument>
void clean_up(Context context, const Call& call, Argument argument) noexcept {
  if (context.driver->context_push.unchecked(context.handle) != CUDA_SUCCESS) return;
  call.unchecked(argument);
  CUcontext popped = nullptr;
  context.driver->context_pop.unchecked(&popped);
}

}  // namespace

std::vector<Device> list_devices(const Driver& driver) {
  int count = 0;
  driver.device_count(&count);
  std::vector<Device> devices(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    Device& device = devices[ordinal];
    driver.device_get(&device.handle, ordinal);
    CUuuid uuid{};
    driver.device_uuid(&uuid, device.handle);
    device.uuid = format_uuid(uuid);
    std::array<char, 32> pci{};
    driver.device_pci(pci.data(), pci.size(), device.handle);
    device.pci = normal_pci_address(pci.data()).value_or(pci.data());
  }
  return devices;
}

std::optional<CUdevice> find_device(const std::vector<Device>& devices, const GpuIdentity& gpu) {
  auto found = std::ranges::find(devices, gpu.uuid, &Device::uuid);
  if (found == devices.end() && !gpu.pci.empty()) found = std::ranges::find(devices, gpu.pci, &Device::pci);
  return found == devices.end() ? std::nullopt : std::optional(found->handle);
}

int attribute(const Driver& driver, CUdevice device, CUdevice_attribute which) {
  int value = 0;
  driver.device_attribute(&value, which, device);
  return value;
}

PrimaryContext::PrimaryContext(const Driver& driver, CUdevice device) : context_{&driver}, device_(device) {
  driver.primary_retain(&context_.handle, device);
}

PrimaryContext::~PrimaryContext() { context_.driver->primary_release.unchecked(device_); }

PeerAccess::PeerAccess(Context from, Context to) : from_(from), to_(to) {
  const Current current(from);
  const CUresult result = from.driver->enable_peer.unchecked(to.handle, 0);
  enabled_here_ = result != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  if (enabled_here_) from.driver->enable_peer.check(result);
}

PeerAccess::~PeerAccess() {
  if (enabled_here_) clean_up(from_, from_.driver->disable_peer, to_.handle);
}

void Release::operator()(CUstream stream) const noexcept { clean_up(context, context.driver->stream_destroy, stream); }
void Release::operator()(CUevent event) const noexcept { clean_up(context, context.driver->event_destroy, event); }
void Release::operator()(CUmodule module) const noexcept { clean_up(context, context.driver->module_unload, module); }

Stream make_stream(Context context) {
  const Current current(context);
  CUstream stream = nullptr;
  context.driver->stream_create(&stream, CU_STREAM_NON_BLOCKING);
  return {stream, Release{context}};
}

Event make_event(Context context, unsigned flags) {
  const Current current(context);
  CUevent event = nullptr;
  context.driver->event_create(&event, flags);
  return {event, Release{context}};
}

Module load_module(Context context, const void* image) {
  const Current current(context);
  CUmodule module = nullptr;
  try {
    context.driver->module_load(&module, image);
  } catch (const CudaError& error) {
    if (std::ranges::count(unsuited_kernels, error.code()) == 0) throw;
    throw std::runtime_error(fmt::format("{}. This gpupath's kernels were built by {}; {}", error.what(),
                                         GPUPATH_KERNELS, what_kernels_meet(*context.driver)));
  }
  return {module, Release{context}};
}

CUfunction load_kernel(const Module& module, const char* name) {
  const Context context = module.get_deleter().context;
  const Current current(context);
  // Under lazy loading, cuModuleGetFunction is the call that loads a kernel.
  CUfunction function = nullptr;
  context.driver->module_function(&function, module.get(), name);
  return function;
}

double seconds_between(const Event& start, const Event& stop) {
  const Context context = start.get_deleter().context;
  const Current current(context);
  float milliseconds = 0;
  context.driver->event_milliseconds(&milliseconds, start.get(), stop.get());
  return milliseconds / 1e3;
}

DeviceMemory::DeviceMemory(Context context, std::size_t bytes) : bytes_(bytes) {
  const Current current(context);
  CUdeviceptr address = 0;
  context.driver->mem_alloc(&address, bytes);
  memory_ = {reinterpret_cast<void*>(address), Free{context}};
}

void DeviceMemory::Free::operator()(void* memory) const noexcept {
  clean_up(context, context.driver->mem_free, reinterpret_cast<CUdeviceptr>(memory));
}

Pinned::Pinned(Context context, void* memory, std::size_t bytes, unsigned extra_flags) {
  const Current current(context);
  context.driver->host_register(memory, bytes,
                                CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | extra_flags);
  memory_ = {memory, Unpin{context}};
}

CUdeviceptr Pinned::device_address(Context context) const {
  const Current current(context);
  CUdeviceptr address = 0;
  context.driver->host_device_pointer(&address, memory_.get(), 0);
  return address;
}

void Pinned::Unpin::operator()(void* memory) const noexcept {
  clean_up(context, context.driver->host_unregister, memory);
}

PinnedMemory::PinnedMemory(Context context, os::Mapping memory) : mapped_(std::move(memory)) {
  const std::size_t bytes = mapped_.get_deleter().size;
  try {
    pinned_ = {context, mapped_.get(), bytes};
  } catch (const CudaError& error) {
    if (error.code() != CUDA_ERROR_NOT_SUPPORTED) throw;
    const Current current(context);
    void* own = nullptr;
    context.driver->host_alloc(&own, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    allocated_ = {static_cast<std::byte*>(own), FreeHost{context}};
    std::memcpy(own, mapped_.get(), bytes);
    mapped_.reset();
  }
}

CUdeviceptr PinnedMemory::device_address(Context context) const {
  const Current current(context);
  CUdeviceptr address = 0;
  context.driver->host_device_pointer(&address, data(), 0);
  return address;
}

void PinnedMemory::FreeHost::operator()(std::byte* memory) const noexcept {
  clean_up(context, context.driver->host_free, memory);
}

}  // namespace gpupath::nvidia
