#pragma once

#include <string>
#include <vector>

#include "model/machine.hpp"
#include "model/storage.hpp"
#include "trace/traced.hpp"

namespace gpupath::trace {

/// What a traced command's processes did with cuFile. `set_up` is what can be seen of it from outside them.
Storage storage_of(const Traced& traced, const std::vector<std::string>& command, const CuFileState& set_up);

/// Replaces the GPUs' UUIDs by their endpoints.
void name_gpus(Trace& trace, const Machine& machine);

}  // namespace gpupath::trace
