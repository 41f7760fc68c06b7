#include "sim/cuda/state.hpp"

using namespace gpupath::sim;

/// Unlike the real id, this one comes back when an allocation of the same size takes the same address.
CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  require(attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID, "a pointer attribute that is not simulated");
  const auto block = block_at(reinterpret_cast<void*>(address), 1);
  if (!block) return CUDA_ERROR_INVALID_VALUE;
  *static_cast<unsigned long long*>(data) = block->base * 31 + block->bytes;
  return CUDA_SUCCESS;
}
