#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collective/card.hpp"
#include "nvidia/nccl.hpp"

namespace gpupath::collective {

/// This process as one rank of NCCL. There is a process for each rank, as in a training job.
class NcclRank {
 public:
  /// Waits for the other ranks. Throws nvidia::Unavailable where there is no NCCL.
  NcclRank(const nvidia::Driver& driver, CUdevice device, const std::vector<std::string>& library_folders,
           const std::string& id, int rank, int ranks);

  std::unique_ptr<Executor> executor(Buffer buffer) const;
  void leave();

 private:
  class Run;
  /// Waits for the stream, but not after NCCL has failed.
  void finish() const;

  Card card_;
  nvidia::Nccl nccl_;
  std::uint32_t rank_;
  std::uint32_t ranks_;
};

/// NCCL refuses two ranks on one GPU unless it takes them for separate hosts. These settings make it, and keep all of
/// its traffic on the loopback interface. Each is "NAME=value" to set, or "NAME" to unset.
std::vector<std::string> settings_for_shared_gpu(int rank);

}  // namespace gpupath::collective
