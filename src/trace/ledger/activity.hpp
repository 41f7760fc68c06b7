#pragma once

#include <map>
#include <optional>

#include "trace/events.hpp"

namespace gpupath::trace {

/// The stretches of time in which a GPU had work. Spans may come in any order, and gaps under shortest_gap are closed.
class Activity {
 public:
  void add(Span span);
  Nanos within(Span span) const;
  /// When the gap around a moment began. None if there was work then, or none before.
  std::optional<Nanos> idle_since(Nanos moment) const;
  bool has_work_after(Nanos moment) const { return !ends_.empty() && ends_.rbegin()->second > moment; }
  /// It keeps the last stretch before that.
  void forget_before(Nanos moment);

 private:
  std::map<Nanos, Nanos> ends_;  ///< by start
};

}  // namespace gpupath::trace
