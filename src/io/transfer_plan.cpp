// A transfer before its threads start: the checks, the work to wait for, and how to cut it.
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/os/limits.hpp"
#include "base/units.hpp"
#include "io/transfer.hpp"

namespace gpupath::io {
namespace {

/// A thread copies 4 to 6 GB/s out of the page cache, and pinning it in place gives 20 to 30 however many help.
constexpr unsigned most_threads_for_mapping = 4;
constexpr std::size_t mapped_window = 64 * MiB;

}  // namespace

unsigned thread_limit(const Settings& settings) { return settings.threads != 0 ? settings.threads : usual_threads; }

Transfer::Transfer(std::shared_ptr<OpenFile> file, const Settings& settings, Direction direction,
                   std::span<const Range> ranges, Options options)
    : file_(std::move(file)),
      settings_(settings),
      direction_(direction),
      gds_(*file_, direction, settings.compat_mode) {
  if (!file_->allows(direction)) {
    throw Error(EBADF, fmt::format("{} is not open for {}", file_->path(),
                                   direction == Direction::read ? "reading" : "writing"));
  }
  constexpr auto last_offset = static_cast<std::uint64_t>(std::numeric_limits<off_t>::max());
  parts_.reserve(ranges.size());
  for (const Range& range : ranges) {
    if (range.size == 0) continue;
    if (range.buffer == nullptr) throw Error(EINVAL, "the buffer is null");
    if (range.offset > last_offset || range.size > last_offset - range.offset) {
      throw Error(EINVAL, fmt::format("{} bytes at offset {} lie beyond any file", range.size, range.offset));
    }
    const bool is_beside = !parts_.empty() && parts_.back().location.holds(range.buffer, range.size);
    Location location = is_beside ? parts_.back().location : locate(range.buffer, range.size);
    auto registered = Registered::of(range);
    parts_.push_back({static_cast<std::byte*>(range.buffer), range.size, range.offset, std::move(location),
                      std::move(registered), range.size < settings.gds_threshold});
  }
  if (options.task_size != 0) settings_.task_size = options.task_size;
  if (options.wait_for_stream) earlier_work_ = EarlierWork(parts_, options.stream);
}

void Transfer::bundle_small_parts() {
  const std::size_t room = std::min({piece_size_, cached_slot, slot_size(slot_wanted_, threads_, false)});
  Part* leader = nullptr;
  std::size_t filled = 0;
  for (Part& part : parts_) {
    const bool may_follow =
        leader != nullptr && part.small && part.location.context.handle == leader->location.context.handle;
    const std::size_t more = may_follow ? gap_to_read_through(*(&part - 1), part).value_or(0) + part.size : 0;
    if (may_follow && filled + more <= room) {
      ++leader->followers;
      filled += more;
    } else {
      leader = part.small ? &part : nullptr;
      filled = part.size;
    }
  }
}

void Transfer::plan() {
  std::uint64_t bytes = 0;
  bool cached = true;
  if (direction_ == Direction::read) {
    file_size_ = file_->size();
    std::erase_if(parts_, [this](const Part& part) { return part.offset >= file_size_; });
    for (Part& part : parts_) bytes += part.size = std::min(part.size, file_size_ - part.offset);
    std::ranges::stable_sort(parts_, {}, &Part::offset);
    if (!std::ranges::all_of(parts_, &Part::small)) residency_.emplace(*file_, file_size_);
    cached = std::ranges::all_of(parts_, [this](const Part& part) {
      return part.small || residency_->holds(part.offset, part.size, std::min(1 + part.size / (4 * MiB), 32UL));
    });
  }

  // Threads that wait for a drive need no core of their own.
  const bool needs_cores =
      cached && settings_.compat_mode != CompatMode::off && settings_.read_method != ReadMethod::direct;
  threads_ =
      settings_.threads == 0 && needs_cores ? std::min(usual_threads, os::usable_cores()) : thread_limit(settings_);

  // Object stores that are mounted as files take writes only in order.
  if (direction_ == Direction::write && settings_.threads == 0 && file_->is_fuse()) {
    std::ranges::stable_sort(parts_, {}, &Part::offset);
    threads_ = 1;
  }

  const bool mapping_wins = settings_.read_method == ReadMethod::automatic && threads_ <= most_threads_for_mapping &&
                            bytes >= mapped_window && bytes / parts_.size() >= 4 * MiB && cached;
  mapping_ = direction_ == Direction::read && settings_.compat_mode != CompatMode::off &&
             (mapping_wins || settings_.read_method == ReadMethod::mmap) &&
             std::ranges::all_of(parts_, [](const Part& part) { return part.location.on_gpu(); });
  // The driver pins under one lock, so more threads only get in the way.
  if (mapping_ && cached) threads_ = 1;
  piece_size_ = settings_.task_size;
  if (mapping_ && piece_size_ < mapped_window) piece_size_ = round_down(mapped_window, piece_size_);

  slot_wanted_ = std::min(settings_.bounce_buffer_size, settings_.task_size);
  const bool is_tuned = settings_.bounce_buffer_size != Settings{}.bounce_buffer_size;
  if (direction_ == Direction::read && needs_cores && !is_tuned) slot_wanted_ = std::min(slot_wanted_, cached_slot);
  reads_in_runs_ = !cached && settings_.read_method == ReadMethod::buffered;
  if (direction_ == Direction::read && settings_.read_method != ReadMethod::direct) bundle_small_parts();

  std::uint64_t pieces = 0;
  for (std::size_t i = 0; i < parts_.size(); i += 1 + parts_[i].followers) {
    pieces += (parts_[i].size - 1) / piece_size_ + 1;
    pieces_up_to_.insert(pieces_up_to_.end(), 1 + parts_[i].followers, pieces);
  }
  const bool counts_threads = direction_ == Direction::read && needs_cores && settings_.threads == 0;
  threads_ =
      std::clamp<std::uint64_t>(counts_threads ? std::min(pieces, threads_worth_waking(bytes)) : pieces, 1, threads_);
  spare_cores_ = needs_cores ? os::usable_cores() : 1;
}

Piece Transfer::piece_at(std::uint64_t index) const {
  const auto which = std::ranges::upper_bound(pieces_up_to_, index) - pieces_up_to_.begin();
  const Part& part = parts_[which];
  const std::uint64_t within = index - (which == 0 ? 0 : pieces_up_to_[which - 1]);
  return Piece{&part, part.buffer, part.size, part.offset}.slice(within * piece_size_, piece_size_);
}

}  // namespace gpupath::io
