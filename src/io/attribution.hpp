#pragma once

#include <optional>
#include <string>

#include "gpupath/receipt.hpp"
#include "nvidia/cufile_stats.hpp"

namespace gpupath::io {

struct Attribution {
  PathCounts requests;
  std::string doubt;  ///< why they are unknown, where they are
};

/// The paths of `calls` cuFile calls that moved `bytes`, from one GPU's counters before the first and after the last.
/// The counters belong to the whole process, so they may hold other traffic too.
Attribution attribute(const std::optional<nvidia::CuFileCounts>& before,
                      const std::optional<nvidia::CuFileCounts>& after, std::uint64_t calls, std::uint64_t bytes);

}  // namespace gpupath::io
