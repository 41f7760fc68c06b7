#pragma once

#include <unistd.h>

#include <atomic>

namespace gpupath::io {

/// The process's one T. A forked child gets a new one, since the parent's threads are gone there and its locks may be
/// held. None is ever destroyed: threads may still use it while the process exits.
template <class T>
T& per_process() {
  struct Holder {
    pid_t owner;
    Holder* inherited;  ///< keeps the parent's reachable, for leak checkers
    T value{};
  };
  static std::atomic<Holder*> current{nullptr};
  const pid_t self = getpid();
  Holder* holder = current.load(std::memory_order_acquire);
  if (holder != nullptr && holder->owner == self) return holder->value;
  auto* fresh = new Holder{self, holder};
  if (current.compare_exchange_strong(holder, fresh, std::memory_order_acq_rel)) return fresh->value;
  delete fresh;
  return holder->value;
}

}  // namespace gpupath::io
