#pragma once
// Makes a framework's tensors by calling its own compiled functions, so that no Python code runs for each.

#include <nanobind/nanobind.h>

#include <span>
#include <vector>

#include "checkpoint/plan.hpp"

namespace gpupath::python {

/// Over a Framework of gpupath/_frameworks.py. It needs the interpreter's lock.
class Maker {
 public:
  explicit Maker(const nanobind::object& framework);

  bool on_gpu() const { return on_gpu_; }
  bool can_pack() const { return !block_.is_none(); }
  /// Throws Malformed if the framework cannot hold the tensor.
  void check(const std::string& path, const checkpoint::Entry& entry) const;
  /// Uninitialised, with its address.
  std::pair<nanobind::object, std::byte*> make(std::size_t dtype, std::span<const std::int64_t> shape) const;
  /// The stream whose queued work may still use memory that the allocator has just handed out.
  CUstream_st* stream() const;

  /// Gives the tensors memory, and the ranges that fill it. For a tensor in a block, `made` holds the block so far.
  std::vector<Range> allocate(std::span<const checkpoint::Tensor> tensors, std::span<const checkpoint::Block> blocks,
                              std::span<nanobind::object> made) const;
  /// Replaces the blocks in `made` by their tensors, which can be done while they are read.
  void cut(std::span<const checkpoint::Tensor> tensors, std::span<const checkpoint::Block> blocks,
           std::span<nanobind::object> made) const;

 private:
  nanobind::object shape_of(std::size_t dtype, std::span<const std::int64_t> shape) const;
  nanobind::object call_empty(nanobind::handle shape, std::size_t dtype) const;

  nanobind::object framework_, empty_, address_, block_, keyword_;
  mutable std::vector<nanobind::object> types_;  ///< by dtype, once check() has seen it
  bool on_gpu_;
};

}  // namespace gpupath::python
