#pragma once

#include <cstddef>
#include <vector>

#include "nvidia/context.hpp"

namespace gpupath::nvidia {

/// Copies from the host to one GPU, in no order. They take one call where the driver allows it.
class CopyBatch {
 public:
  CopyBatch(const Driver& driver, CUdevice device);

  bool takes_one_call() const { return takes_one_call_; }
  void add(void* to, const void* from, std::size_t size);
  /// Queues the copies, and is empty again. The GPU's context must be current, and the stream not the default one.
  void send(CUstream stream);
  void clear();

 private:
  const Driver& driver_;
  bool takes_one_call_;
  std::vector<CUdeviceptr> to_;
  std::vector<CUdeviceptr> from_;
  std::vector<std::size_t> sizes_;
};

}  // namespace gpupath::nvidia
