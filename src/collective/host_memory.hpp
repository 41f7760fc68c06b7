#pragma once

#include "host/mapping.hpp"

namespace gpupath::collective {

/// A rank's buffer or mailbox: zeroed and page-aligned.
class HostMemory {
 public:
  explicit HostMemory(std::size_t bytes) : memory_(host::map_present_memory(bytes)) {}
  char* data() const { return reinterpret_cast<char*>(memory_.get()); }

 private:
  host::Mapping memory_;
};

}  // namespace gpupath::collective
