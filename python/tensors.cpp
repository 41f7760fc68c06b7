#include "tensors.hpp"

#include <fmt/core.h>
#include <nanobind/stl/string_view.h>

#include "base/units.hpp"

namespace gpupath::python {
namespace nb = nanobind;
using checkpoint::Block;
using checkpoint::dtypes;

Maker::Maker(const nb::object& framework)
    : framework_(framework),
      empty_(framework.attr("empty")),
      address_(framework.attr("address")),
      block_(framework.attr("block")),
      keyword_(nb::make_tuple("dtype")),
      types_(dtypes().size()),
      on_gpu_(nb::cast<bool>(framework.attr("on_gpu"))) {}

void Maker::check(const std::string& path, const checkpoint::Entry& entry) const {
  const checkpoint::Dtype& dtype = dtypes()[entry.dtype];
  nb::object& type = types_[entry.dtype];
  if (!type.is_valid()) type = framework_.attr("type_of")(dtype.name);
  if (!type.is_none() && (dtype.bits != 4 || (!entry.shape.empty() && entry.shape.back() % 2 == 0))) return;
  throw checkpoint::Malformed(path,
                              fmt::format("tensor '{}' has the dtype {}, which this framework lacks (ml_dtypes adds "
                                          "BF16 and the F8 types to NumPy and CuPy)",
                                          entry.name, dtype.name));
}

nb::object Maker::shape_of(std::size_t dtype, std::span<const std::int64_t> shape) const {
  nb::object lengths = nb::steal(PyTuple_New(std::ssize(shape)));
  if (!lengths.is_valid()) throw nb::python_error();
  for (std::size_t i = 0; i < shape.size(); ++i) {
    // PyTorch packs two 4-bit values into one element.
    const std::int64_t length = shape[i] / (i + 1 == shape.size() && dtypes()[dtype].bits == 4 ? 2 : 1);
    PyTuple_SetItem(lengths.ptr(), static_cast<Py_ssize_t>(i), nb::int_(length).release().ptr());
  }
  return lengths;
}

nb::object Maker::call_empty(nb::handle shape, std::size_t dtype) const {
  const std::array arguments{shape.ptr(), types_[dtype].ptr()};
  PyObject* const made = PyObject_Vectorcall(empty_.ptr(), arguments.data(), 1, keyword_.ptr());
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

std::pair<nb::object, std::byte*> Maker::make(std::size_t dtype, std::span<const std::int64_t> shape) const {
  nb::object tensor = call_empty(shape_of(dtype, shape), dtype);
  auto* address = reinterpret_cast<std::byte*>(nb::cast<std::uintptr_t>(address_(tensor)));
  return {std::move(tensor), address};
}

CUstream_st* Maker::stream() const {
  return reinterpret_cast<CUstream_st*>(nb::cast<std::uintptr_t>(framework_.attr("stream")()));
}

std::vector<Range> Maker::allocate(std::span<const checkpoint::Tensor> tensors, std::span<const Block> blocks,
                                   std::span<nb::object> made) const {
  // A cudaMalloc for each middle-sized tensor would cost a fifth of the load, so they are cut from larger ones.
  constexpr std::uint64_t reserved_at_once = 256 * MiB;
  const auto is_middling = [](std::uint64_t size) { return size > MiB && size < 64 * MiB; };
  std::vector<std::pair<std::uint64_t, std::size_t>> middling;  // the size, and the tensor or, after them, the block
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (is_middling(tensors[i].entry->size)) middling.emplace_back(round_up(tensors[i].entry->size, 512), i);
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) middling.emplace_back(blocks[i].bytes, tensors.size() + i);

  std::vector<std::byte*> addresses(tensors.size());
  const auto allocate_one = [&](std::size_t i) {
    if (i < tensors.size()) {
      std::tie(made[i], addresses[i]) = make(tensors[i].entry->dtype, tensors[i].entry->shape);
      return;
    }
    const Block& block = blocks[i - tensors.size()];
    const nb::object storage = block_(block.bytes);
    auto* start = reinterpret_cast<std::byte*>(nb::cast<std::uintptr_t>(storage.attr("data_ptr")()));
    for (std::size_t k = block.first; k < block.end; ++k) {
      if (block.offsets[k - block.first] == checkpoint::not_in_block) continue;
      made[k] = storage;
      addresses[k] = start + block.offsets[k - block.first];
    }
  };
  for (auto first = middling.begin(); first != middling.end();) {
    auto end = first;
    std::uint64_t bytes = 0;
    while (end != middling.end() && bytes < reserved_at_once) bytes += end++->first;
    if (on_gpu_ && end - first > 2 && bytes >= reserved_at_once / 4) framework_.attr("reserve")(bytes);
    for (; first != end; ++first) allocate_one(first->second);
  }

  std::vector<Range> ranges;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!made[i].is_valid()) allocate_one(i);
    const checkpoint::Entry& entry = *tensors[i].entry;
    Range* last = i > 0 && made[i].is(made[i - 1]) ? &ranges.back() : nullptr;
    if (last != nullptr && last->offset + last->size == entry.offset &&
        static_cast<std::byte*>(last->buffer) + last->size == addresses[i]) {
      last->size += entry.size;
    } else {
      ranges.push_back({addresses[i], entry.size, entry.offset});
    }
  }
  return ranges;
}

void Maker::cut(std::span<const checkpoint::Tensor> tensors, std::span<const Block> blocks,
                std::span<nb::object> made) const {
  // An empty tensor's new() takes a third of the time of a call with a device and a dtype.
  std::vector<nb::object> new_of(types_.size());
  for (const Block& block : blocks) {
    for (std::size_t i = block.first; i < block.end; ++i) {
      const std::uint64_t offset = block.offsets[i - block.first];
      if (offset == checkpoint::not_in_block) continue;
      const checkpoint::Entry& entry = *tensors[i].entry;
      // A slice of a storage is a storage of its own, which keeps the whole alive.
      const nb::object own = made[i][nb::slice(offset, offset + entry.size)];
      nb::object& make_new = new_of[entry.dtype];
      if (!make_new.is_valid()) make_new = call_empty(nb::make_tuple(0), entry.dtype).attr("new");
      made[i] = make_new().attr("set_")(own, 0, shape_of(entry.dtype, entry.shape));
    }
  }
}

}  // namespace gpupath::python
