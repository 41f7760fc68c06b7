#include "nvidia/copy_batch.hpp"

namespace gpupath::nvidia {

// Where registered memory has another address on the GPU, as under WSL 2, a batch faults and a single copy does not.
CopyBatch::CopyBatch(const Driver& driver, CUdevice device)
    : driver_(driver),
      takes_one_call_(driver.copy_batch != nullptr &&
                      attribute(driver, device, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) != 0) {}

void CopyBatch::add(void* to, const void* from, std::size_t size) {
  to_.push_back(reinterpret_cast<CUdeviceptr>(to));
  from_.push_back(reinterpret_cast<CUdeviceptr>(from));
  sizes_.push_back(size);
}

void CopyBatch::send(CUstream stream) {
  if (takes_one_call_ && sizes_.size() > 1) {
    CopyAttributes attributes;
    std::size_t from_the_first = 0;
    const CUresult result = driver_.copy_batch(to_.data(), from_.data(), sizes_.data(), sizes_.size(), &attributes,
                                               &from_the_first, 1, stream);
    if (result != CUDA_SUCCESS) throw CudaError(driver_.library, "cuMemcpyBatchAsync", result);
  } else {
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      driver_.copy_to_device(to_[i], reinterpret_cast<const void*>(from_[i]), sizes_[i], stream);
    }
  }
  clear();
}

void CopyBatch::clear() {
  to_.clear();
  from_.clear();
  sizes_.clear();
}

}  // namespace gpupath::nvidia
