#include "checkpoint/plan.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace gpupath::checkpoint {
namespace {

/// Smaller ones, such as biases, are few bytes in all, and would keep a block alive after the others have gone.
bool is_packed(const Tensor& tensor) { return tensor.entry->size > 32 * KiB && tensor.entry->size <= MiB; }

void add_ranges(const Entry& entry, std::span<const Axis> axes, std::size_t dimension, std::uint64_t offset,
                std::uint64_t extent, std::size_t last_cut, std::vector<Range>& ranges, std::byte*& into) {
  const Axis& axis = axes[dimension];
  const std::uint64_t stride = extent / entry.shape[dimension];
  const std::uint64_t together = dimension == last_cut && axis.step == 1 ? axis.count : 1;
  for (std::uint64_t i = 0; i < axis.count; i += together) {
    const std::uint64_t at = offset + (axis.start + i * axis.step) * stride;
    if (dimension < last_cut) {
      add_ranges(entry, axes, dimension + 1, at, stride, last_cut, ranges, into);
    } else {
      ranges.push_back({into, together * stride, at});
      into += together * stride;
    }
  }
}

}  // namespace

std::vector<Batch> batches_of(std::span<const Tensor> tensors, std::uint64_t most_bytes) {
  std::vector<Batch> batches;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::uint64_t size = tensors[i].entry->size;
    if (i == 0 || tensors[i].shard != tensors[i - 1].shard || batches.back().bytes + size > most_bytes)
      batches.push_back({i, i, 0});
    ++batches.back().end;
    batches.back().bytes += size;
  }
  return batches;
}

bool is_worth_packing(std::span<const Tensor> tensors) {
  std::uint64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += is_packed(tensor) ? tensor.entry->size : 0;
  return bytes >= 64 * MiB;
}

std::vector<Block> blocks_of(std::span<const Tensor> tensors) {
  constexpr std::uint64_t block_bytes = 4 * MiB;
  constexpr std::uint64_t alignment = 512;  // PyTorch's own
  std::vector<Block> blocks;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!is_packed(tensors[i])) continue;
    const std::uint64_t room = round_up(tensors[i].entry->size, alignment);
    if (blocks.empty() || blocks.back().bytes + room > block_bytes) blocks.push_back({i, i, 0, {}});
    Block& block = blocks.back();
    block.offsets.resize(i - block.first, not_in_block);
    block.offsets.push_back(block.bytes);
    block.bytes += room;
    block.end = i + 1;
  }
  return blocks;
}

std::vector<Range> ranges_of_slice(const Entry& entry, std::span<const Axis> axes, std::byte* into) {
  const auto outside = [&] { return Error(EINVAL, fmt::format("the slice does not lie in tensor '{}'", entry.name)); };
  if (axes.size() != entry.shape.size()) throw outside();
  std::optional<std::size_t> last_cut;
  std::uint64_t bits_below_cut = dtypes()[entry.dtype].bits;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto [start, count, step] = axes[i];
    const auto length = static_cast<std::uint64_t>(entry.shape[i]);
    if (count == 0) return {};
    if (step == 0 || start >= length || count - 1 > (length - 1 - start) / step) throw outside();
    if (count < length) last_cut = i;
    bits_below_cut = count < length ? dtypes()[entry.dtype].bits : bits_below_cut * length;
  }
  if (!last_cut) return {{into, entry.size, entry.offset}};
  if (bits_below_cut % 8 != 0) throw outside();
  std::vector<Range> ranges;
  add_ranges(entry, axes, 0, entry.offset, entry.size, *last_cut, ranges, into);
  return ranges;
}

}  // namespace gpupath::checkpoint
