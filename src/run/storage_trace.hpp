#pragma once

#include <string>
#include <vector>

#include "model/storage.hpp"
#include "process/traced.hpp"

namespace gpupath::run {

/// What a traced command's processes did with cuFile.
Storage storage_of(const process::Traced& traced, const std::vector<std::string>& command);

}  // namespace gpupath::run
