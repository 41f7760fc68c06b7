#pragma once
// The memory that gpupath shares with all traced processes. A process needs no thread and no descriptor to write there,
// never waits, and loses nothing by being killed.

#include <atomic>
#include <cstddef>

#include "trace/events.hpp"

namespace gpupath::trace {

/// A queue for many writers and one reader. All zeros is an empty one.
template <class Item, std::size_t Size>
class Ring {
 public:
  /// False if it is full.
  bool push(int pid, const Item& item) {
    std::uint64_t place = head_.load(std::memory_order_relaxed);
    do {
      if (place >= tail_.load(std::memory_order_acquire) + Size) return false;
    } while (!head_.compare_exchange_weak(place, place + 1));
    Slot& slot = slots_[place % Size];
    slot.pid = pid;
    slot.item = item;
    slot.stamp.store(place + 1, std::memory_order_release);
    return true;
  }

  std::uint64_t head() const { return head_; }

  /// Gives `take(pid, item)` what was pushed before head() was `end`. A writer can die halfway, so a place that is
  /// still unfinished after `patience` is passed over.
  void drain(std::uint64_t end, Nanos patience, const auto& take) {
    std::uint64_t place = tail_.load(std::memory_order_relaxed);
    for (std::size_t left = Size; place < end && left > 0; ++place, --left) {
      const Slot& slot = slots_[place % Size];
      if (slot.stamp.load(std::memory_order_acquire) == place + 1) {
        const Item item = slot.item;
        if (item.index() < std::variant_size_v<Item>) take(slot.pid, item);
      } else {
        if (stuck_since_ == 0) stuck_since_ = now();
        if (now() - stuck_since_ < patience) break;
      }
      stuck_since_ = 0;
    }
    tail_.store(place, std::memory_order_release);
  }

 private:
  static_assert(std::is_trivially_copyable_v<Item>);
  struct Slot {
    std::atomic<std::uint64_t> stamp;
    int pid;
    Item item;
  };

  alignas(64) std::atomic<std::uint64_t> head_;
  alignas(64) std::atomic<std::uint64_t> tail_;
  Nanos stuck_since_;
  alignas(64) std::array<Slot, Size> slots_;
};

/// Where the trace is in its window.
enum class Phase : int { waiting, recording, ended };

struct Channel {
  std::atomic<Phase> phase;
  std::atomic<std::uint64_t> dropped;  ///< events that found no room here, or in CUPTI
  Ring<Event, std::size_t{1} << 17> events;
  Ring<Note, 1024> notes;
};

/// Its name in the trace's folder.
inline constexpr const char* trace_channel = "channel";

}  // namespace gpupath::trace
