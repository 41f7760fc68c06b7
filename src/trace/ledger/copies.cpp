#include "trace/ledger/copies.hpp"

#include <algorithm>

namespace gpupath::trace {
namespace {

/// A blocking copy also waits for the kernels before it, which is no fault of the copy's. What it can cost is its own
/// time, a round trip, and the host's filling of the driver's first staging buffer.
Nanos most_that_it_costs(const CopyRan& copy) {
  constexpr std::uint64_t staging_bytes = 2 << 20;
  constexpr Nanos bytes_per_nanosecond = 5;
  const auto staged = static_cast<Nanos>(copy.memory == HostMemory::pageable ? std::min(copy.bytes, staging_bytes) : 0);
  return copy.span.length() + 50 * microsecond + staged / bytes_per_nanosecond;
}

}  // namespace

void Copies::name_gpu(int pid, int ordinal, std::string name) { processes_[pid].gpus[ordinal] = std::move(name); }

void Copies::locate(int pid, std::uint32_t call, const std::string& place, Nanos weight) {
  constexpr std::size_t most_places = 1024;
  auto& places = processes_[pid].places;
  if (places.size() == most_places) places.erase(places.begin());
  places[call] = {place, weight};
}

void Copies::add(int pid, const CopyCalled& call, CopyMemory source, std::optional<int> numa_node) {
  // Records follow within a few tenths of a second, unless the GPU's queue is long.
  constexpr std::size_t most_calls = 1 << 16;
  Process& process = processes_[pid];
  if (process.order.size() == most_calls) {
    process.calls.erase(process.order.front());
    process.order.pop_front();
  }
  process.calls[call.call] = {.span = call.span, .source = source, .numa_node = numa_node};
  process.order.push_back(call.call);
}

void Copies::add(int pid, const WaitedForGpu& wait) {
  timeline_.gpu_use(pid).activity.add(wait.span);
  auto& calls = processes_[pid].calls;
  const auto call = wait.call == 0 ? calls.end() : calls.find(wait.call);
  if (call == calls.end()) return;
  call->second.wait = wait.span;
  if (call->second.row != nullptr) charge_host(pid, call->second, wait.span);
}

void Copies::charge_host(int pid, Call& call, Span span) {
  const Nanos cost = std::min(span.length(), call.allowance);
  if (cost <= 0) return;
  call.allowance -= cost;
  call.row->time += cost;
  timeline_.gpu_use(pid).activity.add(span);
  timeline_.charge(call.row->account, pid, 0, {span.end - cost, span.end});
}

void Copies::add(int pid, const CopyRan& copy) {
  Process& process = processes_[pid];
  const auto found = process.calls.find(copy.call);
  Call* const call = found == process.calls.end() ? nullptr : &found->second;
  const auto name = [&](int end) -> std::string_view {
    const auto gpu = process.gpus.find(end);
    return end == the_host ? host_endpoint : gpu == process.gpus.end() ? some_gpus : gpu->second.c_str();
  };
  const bool small = copy.bytes <= largest_small_copy;
  const CopyMemory memory = copy.memory == HostMemory::none                      ? CopyMemory::none
                            : copy.memory == HostMemory::pinned                  ? CopyMemory::pinned
                            : call != nullptr && copy.from == the_host && !small ? call->source
                                                                                 : CopyMemory::pageable;
  const std::tuple key{name(copy.from), name(copy.to), memory, small};
  auto entry = rows_.find(key);
  if (entry == rows_.end()) entry = rows_.try_emplace(decltype(rows_)::key_type(key)).first;
  Row& row = entry->second;
  ++row.count;
  row.bytes += copy.bytes;
  if (const auto place = process.places.extract(copy.call))
    row.sites.add(place.mapped().first, seconds_in(place.mapped().second));
  if (call != nullptr && call->numa_node && memory == CopyMemory::pinned)
    row.by_numa_node[*call->numa_node] += copy.bytes;

  // Within a GPU, a copy is part of the computation.
  if (copy.from == copy.to) {
    row.time += copy.span.length();
    return timeline_.add(pid, KernelsRan{copy.span, 0, false});
  }
  timeline_.gpu_use(pid).activity.add(copy.span);
  if (call != nullptr && (small || copy.memory == HostMemory::pageable)) {
    // The copies of a batch share one call.
    if (std::exchange(call->row, &row) != nullptr) return;
    call->allowance = most_that_it_costs(copy);
    charge_host(pid, *call, call->wait);
    return charge_host(pid, *call, call->span);
  }
  row.time += copy.span.length();
  timeline_.charge(row.account, pid, 0, copy.span);
}

std::vector<TracedCopies> Copies::rows() const {
  std::vector<TracedCopies> all;
  for (const auto& [key, row] : rows_) {
    const auto& [from, to, memory, small] = key;
    all.push_back(
        {from, to, memory, small, row.count, row.bytes, seconds_in(row.time), seconds_in(row.account.waited)});
    all.back().sites = row.sites.top();
    const auto most = std::ranges::max_element(row.by_numa_node, {}, [](const auto& entry) { return entry.second; });
    if (most != row.by_numa_node.end()) all.back().numa_node = most->first;
  }
  return all;
}

}  // namespace gpupath::trace
