#include "trace/ledger/activity.hpp"

#include <algorithm>

namespace gpupath::trace {

void Activity::add(Span span) {
  auto next = ends_.upper_bound(span.start);
  const bool joins = next != ends_.begin() && span.start - std::prev(next)->second < shortest_gap;
  Nanos& end = joins ? std::prev(next)->second : ends_.emplace_hint(next, span.start, span.end)->second;
  end = std::max(end, span.end);
  for (; next != ends_.end() && next->first - end < shortest_gap; next = ends_.erase(next))
    end = std::max(end, next->second);
}

Nanos Activity::within(Span span) const {
  Nanos sum = 0;
  auto stretch = ends_.upper_bound(span.start);
  if (stretch != ends_.begin()) --stretch;
  for (; stretch != ends_.end() && stretch->first < span.end; ++stretch)
    sum += std::max<Nanos>(0, std::min(stretch->second, span.end) - std::max(stretch->first, span.start));
  return sum;
}

std::optional<Nanos> Activity::idle_since(Nanos moment) const {
  const auto next = ends_.upper_bound(moment);
  if (next == ends_.begin() || std::prev(next)->second >= moment) return std::nullopt;
  return std::prev(next)->second;
}

void Activity::forget_before(Nanos moment) {
  while (ends_.size() > 1 && std::next(ends_.begin())->first <= moment) ends_.erase(ends_.begin());
}

}  // namespace gpupath::trace
