#include "trace/watch/mappings.hpp"

#include <algorithm>

#include "base/os/mapping.hpp"
#include "base/units.hpp"

namespace gpupath::trace {
namespace {

bool is_present(const os::Descriptor& page_map, std::uint64_t address) {
  std::uint64_t entry = 0;
  const auto at = static_cast<off_t>(address / os::page_size() * sizeof entry);
  return pread(page_map.get(), &entry, sizeof entry, at) == sizeof entry && entry >> 63U != 0;
}

}  // namespace

void Mappings::add(const Mapped& mapped) {
  constexpr std::size_t most_mappings = 4096;
  constexpr std::uint64_t most_probes = 256;
  remove(mapped.address, mapped.bytes);
  if (by_address_.size() == most_mappings) return;
  Mapping& mapping = by_address_[mapped.address] = {mapped};
  if (mapped.file == shared_memory) return;
  const std::uint64_t probes = std::clamp<std::uint64_t>(mapped.bytes / MiB, 1, most_probes);
  mapping.stride = mapped.bytes / probes;
  for (std::uint64_t i = 0; i < probes; ++i)
    mapping.untouched.push_back(mapped.address + i * mapping.stride + mapping.stride / 2);
}

void Mappings::remove(std::uint64_t address, std::uint64_t bytes) {
  auto mapping = by_address_.lower_bound(address);
  while (mapping != by_address_.end() && mapping->first - address < bytes) mapping = by_address_.erase(mapping);
}

CopyMemory Mappings::memory_at(std::uint64_t address) const {
  const auto next = by_address_.upper_bound(address);
  if (next == by_address_.begin()) return CopyMemory::pageable;
  const Mapped& mapped = std::prev(next)->second.whole;
  if (address - mapped.address >= mapped.bytes) return CopyMemory::pageable;
  return mapped.file == shared_memory ? CopyMemory::shared : CopyMemory::file;
}

void Mappings::look(Ledger& ledger) {
  const Nanos time = now();
  const Nanos before = std::exchange(last_look_, time);
  if (std::ranges::all_of(by_address_, [](const auto& entry) { return entry.second.untouched.empty(); })) {
    counted_.time = 0;
    return;
  }
  const os::Descriptor page_map = open_process_file(pid_, "pagemap");
  const auto status = status_of(pid_);
  if (!status) return;
  if (!page_map.is_open()) return ledger.add_gap("reads of mapped files", "/proc/PID/pagemap cannot be read here");

  std::map<std::uint64_t, std::uint64_t> touched;
  std::uint64_t widest_stride = 0;
  for (auto& [address, mapping] : by_address_) {
    const std::size_t fresh = std::erase_if(mapping.untouched, [&](auto probe) { return is_present(page_map, probe); });
    if (fresh == 0) continue;
    touched[mapping.whole.file] += fresh * mapping.stride;
    widest_stride = std::max(widest_stride, mapping.stride);
  }
  if (touched.empty() && time < reading_until_) return;
  const Counts counts{time, drive_bytes_of(pid_), status->major_faults};
  const Counts last = std::exchange(counted_, counts);
  if (touched.empty()) return;

  // The slowest reading that still counts as one: 10 MB/s.
  constexpr Nanos nanoseconds_for_a_byte = 100;
  const bool from_drive = last.time != 0 && counts.drive_bytes > last.drive_bytes;
  reading_until_ = time + std::clamp(static_cast<Nanos>(widest_stride) * nanoseconds_for_a_byte, 50 * millisecond,
                                     from_drive ? 2 * second : 100 * millisecond);
  PagesTouched pages{.span = {last.time != 0 ? last.time : before != 0 ? before : time - millisecond, time}};
  for (const int thread : threads_of(pid_)) {
    const auto own = status_of(pid_, thread);
    pages.threads += own && own->state != ThreadState::sleeping ? 1 : 0;
    pages.stalled = pages.stalled || (own && own->state == ThreadState::waiting_for_drive);
  }
  // Files that are read side by side share the time.
  const Nanos each = pages.span.length() / std::ssize(touched);
  for (const auto& [file, bytes] : touched) {
    pages.span.end = pages.span.start + each;
    pages.file = file;
    pages.bytes = bytes;
    pages.drive_bytes = from_drive ? (counts.drive_bytes - last.drive_bytes) / touched.size() : 0;
    pages.major_faults = from_drive ? (counts.major_faults - last.major_faults) / touched.size() : 0;
    ledger.add(pid_, pages);
    pages.span.start = pages.span.end;
  }
}

}  // namespace gpupath::trace
