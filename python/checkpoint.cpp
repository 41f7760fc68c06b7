// Checkpoints, and the reader that all the ways to load one share. gpupath/_native.pyi describes them.
#include "checkpoint.hpp"

#include <fmt/core.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/limits.hpp"
#include "io/system.hpp"
#include "tensors.hpp"

namespace gpupath::python {
namespace {

namespace nb = nanobind;
using namespace checkpoint;

void require_all_read(const Receipt& receipt, std::uint64_t bytes, const std::string& path) {
  if (receipt.bytes != bytes) throw Malformed(path, "the file was truncated during the load");
}

/// Reads tensors ahead of their being taken, batch by batch, within a budget of bytes. For one thread at a time.
class Reader {
 public:
  /// `watch` is called with each batch's receipt, and with None every so often while one is waited for.
  Reader(std::shared_ptr<const Checkpoint> checkpoint, const std::optional<std::vector<std::string>>& order,
         const nb::object& framework, std::optional<std::uint64_t> budget, const Settings& settings, nb::object watch)
      : checkpoint_(std::move(checkpoint)),
        maker_(framework),
        budget_(budget.value_or(~std::uint64_t{0})),
        settings_(settings),
        watch_(std::move(watch)) {
    if (!order) tensors_ = checkpoint_->tensors();
    for (const std::string& name : order.value_or(std::vector<std::string>{}))
      tensors_.push_back(checkpoint_->tensor(name));
    for (const Tensor& tensor : tensors_) maker_.check(path_of(tensor), *tensor.entry);
    packs_ = maker_.can_pack() && is_worth_packing(tensors_);
    made_.resize(tensors_.size());
    // While one batch is taken, three can be under way.
    for (const Batch& batch : batches_of(tensors_, budget_ / 4)) stages_.push_back({batch});
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { close(); }

  std::size_t size() const { return tensors_.size(); }

  /// Each can be taken once.
  std::pair<std::string_view, nb::object> take(std::size_t place) {
    if (place >= tensors_.size()) throw nb::index_error();
    const auto stage = std::ranges::upper_bound(stages_, place, {}, [](const Stage& one) { return one.batch.end; });
    if (!stage->started) start({stage, 1});
    auto end = stage + 1;
    while (end != stages_.end() && end - stage <= most_ahead && end->started) ++end;
    auto next = end;
    for (std::uint64_t bytes = held_; end != stages_.end() && end - stage <= most_ahead && !end->started; ++end) {
      bytes += end->batch.bytes;
      if (bytes > budget_) break;
    }
    start({next, end});
    finish(*stage);
    if (!made_[place].is_valid()) throw nb::value_error("the tensor was taken before");
    held_ -= tensors_[place].entry->size;
    return {tensors_[place].entry->name, std::move(made_[place])};
  }

  nb::dict take_all() {
    // cudaMalloc stalls the copies that are under way, so all memory comes first.
    for (Stage& stage : stages_) allocate(stage);
    nb::dict all;
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      auto [name, tensor] = take(i);
      all[nb::str(name.data(), name.size())] = std::move(tensor);
    }
    return all;
  }

  /// Waits until nothing writes to the tensors that were not taken, and drops them.
  void close() noexcept {
    for (Stage& stage : stages_) {
      if (!stage.reading.valid() || owner_ != getpid()) continue;
      const nb::gil_scoped_release released;
      stage.reading.wait();
    }
    stages_.clear();
    tensors_.clear();
    made_.clear();
  }

 private:
  /// In batches, which bounds the open files.
  static constexpr std::ptrdiff_t most_ahead = 3;

  struct Stage {
    Batch batch;
    bool started = false;
    std::vector<Block> blocks;
    std::optional<std::vector<Range>> ranges;
    std::shared_ptr<const File> file;
    std::future<Receipt> reading;
    std::exception_ptr failure;
  };

  const std::string& path_of(const Tensor& tensor) const { return checkpoint_->shards()[tensor.shard].path; }
  template <class T>
  static std::span<T> part_of(std::vector<T>& all, const Stage& stage) {
    return std::span(all).subspan(stage.batch.first, stage.batch.end - stage.batch.first);
  }

  void allocate(Stage& stage) {
    if (stage.ranges) return;
    if (packs_) stage.blocks = blocks_of(part_of(tensors_, stage));
    std::ranges::fill(part_of(made_, stage), nb::object());
    stage.ranges = maker_.allocate(part_of(tensors_, stage), stage.blocks, part_of(made_, stage));
  }

  void start(std::span<Stage> stages) {
    for (Stage& stage : stages) {
      allocate(stage);
      const Options options{.stream = maker_.stream()};
      const std::size_t shard = tensors_[stage.batch.first].shard;
      {
        const nb::gil_scoped_release released;
        stage.file = open_shard_ == shard ? open_file_.lock() : nullptr;
        if (!stage.file) stage.file = checkpoint_->open(shard, settings_);
        open_shard_ = shard;
        open_file_ = stage.file;
        stage.reading = stage.file->read_async(*stage.ranges, options);
      }
      stage.ranges->clear();
      stage.started = true;
      held_ += stage.batch.bytes;
    }
  }

  void finish(Stage& stage) {
    if (stage.failure) std::rethrow_exception(stage.failure);
    if (!stage.reading.valid()) return;
    if (owner_ != getpid()) throw Error(ECANCELED, "the load belongs to the parent process");
    try {
      maker_.cut(part_of(tensors_, stage), stage.blocks, part_of(made_, stage));
      const auto is_ready = [&] {
        const nb::gil_scoped_release released;
        return stage.reading.wait_for(std::chrono::milliseconds(100)) == std::future_status::ready;
      };
      while (!is_ready()) watch_(nb::none());
      const Receipt receipt = stage.reading.get();
      require_all_read(receipt, stage.batch.bytes, path_of(tensors_[stage.batch.first]));
      stage.file.reset();
      watch_(receipt);
    } catch (...) {
      stage.failure = std::make_exception_ptr(Error(ECANCELED, "the load has failed before"));
      throw;
    }
  }

  std::shared_ptr<const Checkpoint> checkpoint_;
  Maker maker_;
  std::uint64_t budget_;
  Settings settings_;
  nb::object watch_;
  std::vector<Tensor> tensors_;
  bool packs_ = false;
  std::vector<nb::object> made_;
  std::vector<Stage> stages_;
  std::uint64_t held_ = 0;  ///< of tensors that are started and not taken
  std::size_t open_shard_ = 0;
  std::weak_ptr<const File> open_file_;
  pid_t owner_ = getpid();
};

using RawAxes = std::vector<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>>;

/// With no axes, the whole tensor.
nb::object read_slice(const Checkpoint& checkpoint, const File& file, std::string_view name,
                      const std::optional<RawAxes>& raw, const nb::object& framework) {
  const Tensor& tensor = checkpoint.tensor(name);
  const Entry& entry = *tensor.entry;
  const std::string& path = checkpoint.shards()[tensor.shard].path;
  const Maker maker(framework);
  maker.check(path, entry);
  std::vector<Axis> axes;
  for (const auto& [start, count, step] : raw.value_or(RawAxes{})) axes.push_back({start, count, step});
  for (const std::int64_t length : raw ? std::vector<std::int64_t>{} : entry.shape)
    axes.push_back({0, static_cast<std::uint64_t>(length), 1});
  std::vector<std::int64_t> shape;
  for (const Axis& axis : axes) shape.push_back(static_cast<std::int64_t>(axis.count));
  auto [made, address] = maker.make(entry.dtype, shape);
  const Options options{.stream = maker.stream()};
  {
    const nb::gil_scoped_release released;
    const std::vector<Range> ranges = ranges_of_slice(entry, axes, address);
    std::uint64_t bytes = 0;
    for (const Range& range : ranges) bytes += range.size;
    require_all_read(file.read(ranges, options), bytes, path);
  }
  return std::move(made);
}

nb::object decoded(const std::string& text) { return nb::steal(PyUnicode_DecodeFSDefault(text.c_str())); }

void translate_checkpoint_errors(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Malformed& error) {
    const nb::object kind = nb::module_::import_("gpupath._errors").attr("SafetensorsError");
    PyErr_SetObject(kind.ptr(), decoded(error.what()).ptr());
  } catch (const Missing& error) {
    PyErr_SetObject(PyExc_KeyError, decoded(error.what()).ptr());
  }
}

}  // namespace

void bind_checkpoint(nb::module_& module) {
  using namespace nb::literals;
  using Names = std::optional<std::vector<std::string>>;
  nb::register_exception_translator(translate_checkpoint_errors);
  nb::class_<Checkpoint>(module, "Checkpoint")
      .def(
          "__init__",
          [](Checkpoint* self, const std::vector<nb::bytes>& raw, std::optional<std::string> variant, Names names,
             bool plain_files) {
            std::vector<std::string> paths;
            for (const nb::bytes& path : raw) paths.emplace_back(path.c_str(), path.size());
            const nb::gil_scoped_release released;
            new (self) Checkpoint(paths, {std::move(variant), std::move(names), plain_files});
          },
          "paths"_a, "variant"_a.none(), "names"_a.none(), "plain_files"_a)
      .def("bytes", &Checkpoint::bytes)
      .def("shards",
           [](const Checkpoint& self) {
             nb::list shards;
             for (const Shard& shard : self.shards())
               shards.append(nb::make_tuple(decoded(shard.path), shard.header.stray_bytes));
             return shards;
           })
      .def("names",
           [](const Checkpoint& self) {
             std::vector<std::string_view> names;
             for (const Tensor& tensor : self.tensors()) names.emplace_back(tensor.entry->name);
             return names;
           })
      .def("metadata", [](const Checkpoint& self) { return self.shards().at(0).header.metadata; })
      .def("describe",
           [](const Checkpoint& self, std::string_view name) {
             const Entry& entry = *self.tensor(name).entry;
             return std::tuple{dtypes()[entry.dtype].name, entry.shape, entry.size};
           })
      .def("open", &Checkpoint::open, nb::call_guard<nb::gil_scoped_release>())
      .def("read_slice", read_slice, "file"_a, "name"_a, "axes"_a.none(), "framework"_a);
  nb::class_<Reader>(module, "Reader")
      .def(nb::init<std::shared_ptr<const Checkpoint>, const Names&, const nb::object&, std::optional<std::uint64_t>,
                    const Settings&, nb::object>(),
           "checkpoint"_a, "order"_a.none(), "framework"_a, "budget"_a.none(), "settings"_a, "watch"_a)
      .def("__len__", &Reader::size)
      .def("take", &Reader::take)
      .def("take_all", &Reader::take_all)
      .def("close", &Reader::close);
  module.def("settings_for", settings_for, "size"_a, "into_host"_a, "page_cache"_a.none());
  module.def("bytes_moved", io::bytes_moved);
  module.def("free_memory", [] { return os::free_memory(); });
}

}  // namespace gpupath::python
