#pragma once
// Turns tensors, and parts of them, into byte ranges.

#include <span>
#include <vector>

#include "checkpoint/checkpoint.hpp"

namespace gpupath::checkpoint {

/// Neighbours in a list of tensors that are read as one transfer. They are of one shard.
struct Batch {
  std::size_t first, end;
  std::uint64_t bytes;
};
/// Each has at most `most_bytes`, or a single tensor.
std::vector<Batch> batches_of(std::span<const Tensor> tensors, std::uint64_t most_bytes);

/// PyTorch asks the driver for 2 MiB at a time for tensors of up to 1 MiB, which takes longer than reading them. So
/// many such tensors of like size are cut from shared blocks.
inline constexpr std::uint64_t not_in_block = ~std::uint64_t{0};
struct Block {
  std::size_t first, end;
  std::uint64_t bytes;
  std::vector<std::uint64_t> offsets;  ///< of each tensor within it, or not_in_block
};
bool is_worth_packing(std::span<const Tensor> tensors);
std::vector<Block> blocks_of(std::span<const Tensor> tensors);

/// One dimension of a slice.
struct Axis {
  std::uint64_t start, count, step;
};
/// The ranges that fill `into` with a slice, in C order. Throws Error if it does not lie in the tensor.
std::vector<Range> ranges_of_slice(const Entry& entry, std::span<const Axis> axes, std::byte* into);

}  // namespace gpupath::checkpoint
