// What the real libcufile needs of a driver, beyond what gpupath does.
#include <cstring>

#include "sim/cuda/state.hpp"

namespace {

CUresult copy_now(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  // Each end that the driver knows must lie within its allocation.
  for (const CUdeviceptr end : {to, from}) gpupath::sim::block_at(reinterpret_cast<void*>(end), bytes);
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) { return copy_now(to, from, bytes); }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  cuStreamSynchronize(stream);
  return copy_now(to, from, bytes);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return copy_now(to, reinterpret_cast<CUdeviceptr>(from), bytes);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return copy_now(reinterpret_cast<CUdeviceptr>(to), from, bytes);
}

CUresult cuMemAllocHost(void** memory, size_t bytes) { return cuMemHostAlloc(memory, bytes, 0); }

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  for (int* bound : {least, greatest}) {
    if (bound != nullptr) *bound = 0;
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void* /*value*/, CUpointer_attribute /*which*/, CUdeviceptr /*address*/) {
  return CUDA_SUCCESS;
}

// These stand under names that cuda.h gives other meanings, or that it no longer has.
extern "C" CUresult create_context(CUcontext* context, unsigned flags, CUdevice device) __asm__("cuCtxCreate_v2");
CUresult create_context(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  const CUresult result = cuDevicePrimaryCtxRetain(context, device);
  return result == CUDA_SUCCESS ? cuCtxPushCurrent(*context) : result;
}

CUresult cuCtxDestroy(CUcontext context) {
  CUcontext current = nullptr;
  cuCtxGetCurrent(&current);
  return current == context ? cuCtxPopCurrent(nullptr) : CUDA_SUCCESS;
}

#define UNSUPPORTED(name)                         \
  extern "C" CUresult no_##name() __asm__(#name); \
  CUresult no_##name() { return CUDA_ERROR_NOT_SUPPORTED; }
UNSUPPORTED(cuIpcGetEventHandle)
UNSUPPORTED(cuIpcOpenEventHandle)
UNSUPPORTED(cuIpcOpenMemHandle_v2)
UNSUPPORTED(cuIpcCloseMemHandle)
UNSUPPORTED(cuIpcGetMemHandle)
UNSUPPORTED(cuLaunchHostFunc)
UNSUPPORTED(cuStreamWaitValue32_v2)
UNSUPPORTED(cuStreamWriteValue32_v2)
UNSUPPORTED(cuStreamWaitValue32)
UNSUPPORTED(cuStreamWriteValue32)
UNSUPPORTED(cuMemcpyPeer)
UNSUPPORTED(cuMemsetD8_v2)
UNSUPPORTED(cuMemAllocManaged)
UNSUPPORTED(cuGetExportTable)
