#pragma once
// How many threads move bytes, and how much at a time.

#include <algorithm>
#include <cstdint>

#include "base/units.hpp"

namespace gpupath::io {

/// Enough to fill a PCIe 5 link from the page cache, and to keep 64 MiB of requests before a drive.
inline constexpr unsigned usual_threads = 16;

/// For a short read from the page cache. Beyond these, threads cost more to wake, and in each other's way, than they
/// give.
constexpr std::uint64_t threads_worth_waking(std::uint64_t bytes) {
  return std::max<std::uint64_t>(6, bytes / (4 * MiB));
}

/// What is staged in slots of this size is still in the core's cache when the GPU fetches it, and there is less to pin.
inline constexpr std::size_t cached_slot = MiB;

/// Whether filled slots go to the GPU now. Larger calls gain no more, and no thread should find its other slot waiting.
constexpr bool is_worth_a_call(std::size_t slots, std::size_t bytes, unsigned threads) {
  return bytes >= 4 * MiB || slots >= threads / 4;
}

/// Of a cold read through the page cache. The kernel reads ahead, and into large pages, only for a thread that goes on
/// where it left off. The runs shrink towards the end, so that the threads finish together.
constexpr std::uint64_t pieces_in_a_run(std::uint64_t left, std::size_t piece_size, unsigned threads) {
  return std::max<std::uint64_t>(1, std::min<std::uint64_t>(left / threads, 64 * MiB / piece_size));
}

}  // namespace gpupath::io
