#pragma once

#include <cuda.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "nvidia/library.hpp"

namespace gpupath::nvidia {

class CudaError : public std::runtime_error {
 public:
  CudaError(const Library& library, const char* call, CUresult code);
  CUresult code() const { return code_; }

 private:
  CUresult code_;
};

/// A function of the CUDA driver. Calling it throws CudaError; `unchecked` returns the status.
template <class Function>
class CudaCall;

template <class... Arguments>
class CudaCall<CUresult(Arguments...)> {
 public:
  CudaCall(const Library& library, const char* symbol)
      : unchecked(library.require<CUresult(Arguments...)>(symbol)), library_(&library), symbol_(symbol) {}

  void operator()(Arguments... arguments) const { check(unchecked(arguments...)); }
  void check(CUresult result) const {
    if (result != CUDA_SUCCESS) throw CudaError(*library_, symbol_, result);
  }

  CUresult (*unchecked)(Arguments...);

 private:
  const Library* library_;
  const char* symbol_;
};

/// Declares a member, typed from cuda.h, in a table that has a `library`.
#define GPUPATH_CUDA_CALL(member, function) \
  ::gpupath::nvidia::CudaCall<decltype(::function)> member { library, GPUPATH_SYMBOL(function) }

/// CUmemcpyAttributes, which cuda.h lacks before 12.8, for a source that is read in the stream's order.
struct CopyAttributes {
  int source_order = 1;
  CUmemLocation source_hint{};
  CUmemLocation target_hint{};
  unsigned flags = 1;  ///< beside the GPU's kernels, where that can be
};

/// The CUDA driver, loaded and initialised. Every CudaCall here is in all drivers for CUDA 12 and later.
struct Driver {
  /// Throws Unavailable, or CudaError where there is a driver and it cannot start.
  Driver() { init(0); }
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  Library library{"libcuda.so.1"};
  GPUPATH_CUDA_CALL(init, cuInit);
  GPUPATH_CUDA_CALL(device_count, cuDeviceGetCount);
  GPUPATH_CUDA_CALL(device_get, cuDeviceGet);
  GPUPATH_CUDA_CALL(device_name, cuDeviceGetName);
  GPUPATH_CUDA_CALL(device_uuid, cuDeviceGetUuid);
  GPUPATH_CUDA_CALL(device_pci, cuDeviceGetPCIBusId);
  GPUPATH_CUDA_CALL(device_attribute, cuDeviceGetAttribute);
  GPUPATH_CUDA_CALL(can_access_peer, cuDeviceCanAccessPeer);

  GPUPATH_CUDA_CALL(primary_retain, cuDevicePrimaryCtxRetain);
  GPUPATH_CUDA_CALL(primary_release, cuDevicePrimaryCtxRelease);
  GPUPATH_CUDA_CALL(context_push, cuCtxPushCurrent);
  GPUPATH_CUDA_CALL(context_pop, cuCtxPopCurrent);
  GPUPATH_CUDA_CALL(context_current, cuCtxGetCurrent);
  GPUPATH_CUDA_CALL(set_limit, cuCtxSetLimit);
  GPUPATH_CUDA_CALL(enable_peer, cuCtxEnablePeerAccess);
  GPUPATH_CUDA_CALL(disable_peer, cuCtxDisablePeerAccess);

  GPUPATH_CUDA_CALL(mem_info, cuMemGetInfo);
  GPUPATH_CUDA_CALL(mem_alloc, cuMemAlloc);
  GPUPATH_CUDA_CALL(mem_free, cuMemFree);
  GPUPATH_CUDA_CALL(mem_range, cuMemGetAddressRange);
  GPUPATH_CUDA_CALL(host_alloc, cuMemHostAlloc);
  GPUPATH_CUDA_CALL(host_free, cuMemFreeHost);
  GPUPATH_CUDA_CALL(host_register, cuMemHostRegister);
  GPUPATH_CUDA_CALL(host_unregister, cuMemHostUnregister);
  GPUPATH_CUDA_CALL(host_device_pointer, cuMemHostGetDevicePointer);
  GPUPATH_CUDA_CALL(pointer_attributes, cuPointerGetAttributes);

  GPUPATH_CUDA_CALL(copy_to_device, cuMemcpyHtoDAsync);
  GPUPATH_CUDA_CALL(copy_to_host, cuMemcpyDtoHAsync);
  GPUPATH_CUDA_CALL(copy_on_device, cuMemcpyDtoDAsync);
  GPUPATH_CUDA_CALL(copy_peer, cuMemcpyPeerAsync);
  GPUPATH_CUDA_CALL(set_bytes, cuMemsetD8Async);
  using CopyAll = CUresult(CUdeviceptr* to, CUdeviceptr* from, std::size_t* sizes, std::size_t count,
                           CopyAttributes* attributes, std::size_t* starts, std::size_t attribute_count, CUstream);
  /// Null before CUDA 13.
  CopyAll* copy_batch = library.find<CopyAll>("cuMemcpyBatchAsync_v2");

  GPUPATH_CUDA_CALL(stream_create, cuStreamCreate);
  GPUPATH_CUDA_CALL(stream_destroy, cuStreamDestroy);
  GPUPATH_CUDA_CALL(stream_synchronize, cuStreamSynchronize);
  GPUPATH_CUDA_CALL(stream_query, cuStreamQuery);
  GPUPATH_CUDA_CALL(stream_is_capturing, cuStreamIsCapturing);
  GPUPATH_CUDA_CALL(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
  GPUPATH_CUDA_CALL(stream_wait, cuStreamWaitEvent);
  GPUPATH_CUDA_CALL(event_create, cuEventCreate);
  GPUPATH_CUDA_CALL(event_destroy, cuEventDestroy);
  GPUPATH_CUDA_CALL(event_record, cuEventRecord);
  GPUPATH_CUDA_CALL(event_query, cuEventQuery);
  GPUPATH_CUDA_CALL(event_synchronize, cuEventSynchronize);
  // cuda.h 13 maps this name to a version that drivers before 12.8 lack. Both have the same signature.
  CudaCall<decltype(::cuEventElapsedTime)> event_milliseconds{library, "cuEventElapsedTime"};

  GPUPATH_CUDA_CALL(module_load, cuModuleLoadData);
  GPUPATH_CUDA_CALL(module_unload, cuModuleUnload);
  GPUPATH_CUDA_CALL(module_function, cuModuleGetFunction);
  GPUPATH_CUDA_CALL(blocks_per_multiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor);
  GPUPATH_CUDA_CALL(launch, cuLaunchKernel);
  GPUPATH_CUDA_CALL(launch_cooperative, cuLaunchCooperativeKernel);
};

/// As nvidia-smi prints it: "GPU-5d6c...".
std::string format_uuid(const CUuuid& uuid);

}  // namespace gpupath::nvidia
