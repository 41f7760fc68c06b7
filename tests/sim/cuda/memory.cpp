// Memory and copies.

#include <algorithm>
#include <cstring>

#include "nvidia/driver.hpp"
#include "sim/cuda/state.hpp"

using namespace gpupath::sim;

namespace {

constexpr std::align_val_t alignment{4096};

void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

CUcontext device_owner(CUdeviceptr address, std::size_t bytes) {
  const auto block = block_at(pointer(address), bytes);
  require(block && block->on_device, "a device pointer that is not in an allocation");
  return block->context;
}

CUresult queue_copy(void* to, const void* from, std::size_t bytes, const Way& way, CUstream stream, bool pageable) {
  require(resolve(stream)->context == current(), "a copy on a stream of another context than the current one");
  const auto done = resolve(stream)->enqueue([=](double& clock) { transfer(to, from, bytes, way, clock); });
  if (pageable) await(done);
  return CUDA_SUCCESS;
}

Block take_block(const void* base, bool on_device) {
  const auto held = lock();
  const auto found = state().blocks.find(reinterpret_cast<std::uintptr_t>(base));
  require(found != state().blocks.end() && found->second.on_device == on_device, "freeing what was not allocated");
  return state().blocks.extract(found).mapped();
}

}  // namespace

namespace gpupath::sim {

std::optional<Block> block_at(const void* address, std::size_t bytes) {
  const auto held = lock();
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  const auto after = state().blocks.upper_bound(start);
  if (after == state().blocks.begin()) return std::nullopt;
  const Block& block = std::prev(after)->second;
  if (start >= block.base + block.bytes) return std::nullopt;
  require(start + bytes <= block.base + block.bytes, "an access past the end of an allocation or a pinned range");
  return block;
}

Way way_between(CUcontext from, CUcontext to) {
  const auto now = [](Way way) {
    if (held_gpus().size() > 1) way.rate = std::min(way.rate, way.crowded_rate.value_or(way.rate));
    return way;
  };
  if (from == nullptr || to == nullptr) return now(card_of(from == nullptr ? to : from).host);
  if (from == to) return card_of(from).local;
  const auto held = lock();
  if (from->peers.contains(to) || to->peers.contains(from)) return now(card_of(from).peers[to->card].way);
  // Without peer access the driver stages the copy.
  return {.rate = 0.7 * std::min(card_of(from).host.rate, card_of(to).host.rate), .latency = 12e-6};
}

void transfer(void* to, const void* from, std::size_t bytes, const Way& way, double& clock) {
  suffer(way.fault);
  if (way.fault != Fault::drop) std::memcpy(to, from, bytes);
  if (way.fault == Fault::corrupt && bytes > 0) static_cast<unsigned char*>(to)[bytes / 2] ^= 0x10U;
  constexpr double small_copy = 3e-6;
  clock += std::max(static_cast<double>(bytes) / way.rate, bytes < 4096 ? small_copy + way.latency : 0);
}

}  // namespace gpupath::sim

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  const auto held = lock();
  *total = card_of(current()).memory;
  *free = *total - card_of(current()).used - current()->allocated;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  const auto held = lock();
  require_no_spinning_kernel(current());
  std::size_t free = 0;
  std::size_t total = 0;
  cuMemGetInfo(&free, &total);
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (bytes > free) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = reinterpret_cast<CUdeviceptr>(operator new(bytes, alignment));
  state().blocks[*address] = {*address, bytes, current(), true};
  current()->allocated += bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  // Freeing waits for the GPU.
  std::vector<std::shared_future<double>> pending;
  auto held = lock();
  CUcontext owner = device_owner(address, 1);
  for (const auto& [handle, entry] : state().handles) {
    if (entry.first == owner && std::string_view(entry.second) == "stream") {
      pending.push_back(static_cast<const CUstream_st*>(handle)->last());
    }
  }
  held.unlock();
  for (const auto& work : pending) await(work);
  held.lock();
  owner->allocated -= take_block(pointer(address), true).bytes;
  operator delete(pointer(address), alignment);
  return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  current();
  const auto block = block_at(pointer(address), 1);
  if (!block) return CUDA_ERROR_NOT_FOUND;
  if (base != nullptr) *base = block->base;
  if (bytes != nullptr) *bytes = block->bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void* memory, size_t bytes, unsigned flags) {
  const auto held = lock();
  require_no_spinning_kernel(current());
  if (world().confidential) return CUDA_ERROR_NOT_SUPPORTED;
  if (std::getenv("GPUPATH_SIM_CAPTURING") != nullptr && capture_mode() != CU_STREAM_CAPTURE_MODE_RELAXED)
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  const auto base = reinterpret_cast<std::uintptr_t>(memory);
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  for (const auto& [start, block] : state().blocks) {
    if (start < base + bytes && base < start + block.bytes) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  }
  state().blocks[base] = {base, bytes, current(), false, flags};
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void* memory) {
  current();
  take_block(memory, false);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  static_assert(CU_MEMHOSTALLOC_PORTABLE == CU_MEMHOSTREGISTER_PORTABLE &&
                CU_MEMHOSTALLOC_DEVICEMAP == CU_MEMHOSTREGISTER_DEVICEMAP);
  const auto held = lock();
  require_no_spinning_kernel(current());
  *memory = operator new(bytes, alignment);
  const auto base = reinterpret_cast<std::uintptr_t>(*memory);
  state().blocks[base] = {base, bytes, current(), false, flags};
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
  cuMemHostUnregister(memory);
  operator delete(memory, alignment);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned /*flags*/) {
  const auto block = block_at(memory, 1);
  require(block && (block->flags & CU_MEMHOSTREGISTER_DEVICEMAP) != 0, "a device pointer to memory that is not mapped");
  require(block->context == current() || (block->flags & CU_MEMHOSTREGISTER_PORTABLE) != 0,
          "pinned memory that is not portable, used in another context");
  *address = reinterpret_cast<CUdeviceptr>(memory);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data, CUdeviceptr address) {
  const auto block = block_at(pointer(address), 1);
  for (unsigned i = 0; i < count; ++i) {
    const auto give = [&]<class T>(T value, T otherwise) { *static_cast<T*>(data[i]) = block ? value : otherwise; };
    const Block found = block.value_or(Block{});
    const auto& visible = state().visible;
    switch (attributes[i]) {
      case CU_POINTER_ATTRIBUTE_CONTEXT: give(found.context, CUcontext{}); break;
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        give(static_cast<unsigned>(found.on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST), 0U);
        break;
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        give(block ? static_cast<int>(std::ranges::find(visible, found.context->card) - visible.begin()) : 0, -2);
        break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: give(0U, 0U); break;
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: give(CUdeviceptr{found.base}, CUdeviceptr{}); break;
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE: give(found.bytes, std::size_t{}); break;
      case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE: give(found.on_device, false); break;
      case CU_POINTER_ATTRIBUTE_BUFFER_ID: give(found.base * 31ULL + found.bytes, 0ULL); break;
      default: violation("the pointer attribute " + std::to_string(attributes[i]) + ", which is not simulated");
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  require(device_owner(to, bytes) == current(), "a copy from the host to another context's memory");
  return queue_copy(pointer(to), from, bytes, declined(way_between(nullptr, current()), "from_host", bytes), stream,
                    !block_at(from, bytes));
}

#if CUDA_VERSION >= 13000
using gpupath::nvidia::CopyAttributes;
static_assert(sizeof(CopyAttributes) == sizeof(CUmemcpyAttributes) &&
              offsetof(CopyAttributes, flags) == offsetof(CUmemcpyAttributes, flags) &&
              CopyAttributes{}.source_order == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM &&
              CopyAttributes{}.flags == CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE);

CUresult cuMemcpyBatchAsync(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                            CUmemcpyAttributes* attributes, size_t* starts, size_t attribute_count, CUstream stream) {
  require(stream != nullptr && stream != CU_STREAM_LEGACY, "a batch of copies on the default stream");
  require(count > 0 && attribute_count == 1 && starts[0] == 0 &&
              attributes->srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
          "a batch of copies whose attributes are not simulated");
  require(world().gpu_takes_host_pointers, "a batch of copies from memory that has another address on the GPU");
  // A batch has no order.
  for (std::size_t i = count; i-- > 0;) cuMemcpyHtoDAsync(to[i], pointer(from[i]), sizes[i], stream);
  return CUDA_SUCCESS;
}
#endif

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  require(device_owner(from, bytes) == current(), "a copy to the host from another context's memory");
  return queue_copy(to, pointer(from), bytes, declined(way_between(current(), nullptr), "to_host", bytes), stream,
                    !block_at(to, bytes));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  CUcontext source = device_owner(from, bytes);
  CUcontext target = device_owner(to, bytes);
  const Way way = declined(way_between(source, target), source == target ? "local" : "to_peers", bytes);
  return queue_copy(pointer(to), pointer(from), bytes, way, stream, false);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
                           CUstream stream) {
  require(device_owner(to, bytes) == to_context && device_owner(from, bytes) == from_context,
          "a peer copy that names the wrong context");
  return cuMemcpyDtoDAsync(to, from, bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  require(device_owner(to, bytes) == current() && resolve(stream)->context == current(),
          "a memset in the wrong context");
  resolve(stream)->enqueue([=](double&) { std::memset(pointer(to), value, bytes); });
  return CUDA_SUCCESS;
}
