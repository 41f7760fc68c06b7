#pragma once

#include <cstdint>

#include "gpupath/receipt.hpp"
#include "io/system.hpp"

namespace gpupath::io {

void add_to_totals(Direction direction, const Receipt& receipt);

/// Unlike stats(), this grows during a transfer, for a progress bar.
std::uint64_t bytes_moved();
void add_to_bytes_moved(std::uint64_t bytes);

}  // namespace gpupath::io
