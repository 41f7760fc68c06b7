#include "sim/cuda/state.hpp"

using namespace gpupath::sim;

/// Unlike the real buffer id, this one comes back when an allocation of the same size takes the same address.
CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  const auto block = block_at(reinterpret_cast<void*>(address), 1);
  if (!block) return CUDA_ERROR_INVALID_VALUE;
  if (attribute != CU_POINTER_ATTRIBUTE_BUFFER_ID) return cuPointerGetAttributes(1, &attribute, &data, address);
  *static_cast<unsigned long long*>(data) = block->base * 31 + block->bytes;
  return CUDA_SUCCESS;
}
