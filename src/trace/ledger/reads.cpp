#include "trace/ledger/reads.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace gpupath::trace {

void Reads::name(const FileNamed& file) {
  constexpr std::size_t most_folders = 256;
  constexpr std::size_t most_files = 1 << 16;
  const std::filesystem::path path(std::string(file.path.data(), strnlen(file.path.data(), file.path.size())));
  // A data set may have a folder for each class, so the later folders share their rows.
  decltype(rows_)::key_type key{path.parent_path(), path.extension(), std::min(file.way, ReadBy::cufile)};
  if (rows_.size() >= most_folders && !rows_.contains(key)) std::get<0>(key).clear();
  if (rows_.size() >= 2 * most_folders && !rows_.contains(key)) std::get<1>(key).clear();
  Row& row = rows_[key];
  if (row_of(file.file) == &row && file.way != ReadBy::cufile) return;
  if (files_.size() >= most_files) older_files_ = std::exchange(files_, {});
  files_[file.file] = &row;
  // cuFile's files are known by their handles, which are new for each opening.
  if (row.sums.file != path) ++row.sums.files;
  row.sums.way = static_cast<ReadWay>(std::get<2>(key));
  if (file.size <= row.largest && !row.sums.file.empty()) return;
  row.largest = file.size;
  row.sums.file = path;
}

Reads::Row* Reads::row_of(std::uint64_t file) {
  if (const auto found = files_.find(file); found != files_.end()) return found->second;
  auto older = older_files_.extract(file);
  return older ? files_.insert(std::move(older)).position->second : nullptr;
}

void Reads::locate(std::uint64_t file, const std::string& place, Nanos weight) {
  if (Row* row = row_of(file)) row->sites.add(place, seconds_in(std::max(weight, microsecond)));
}

Reads::Row* Reads::count(int pid, std::uint64_t file, std::uint64_t bytes) {
  Row* const row = row_of(file);
  (row == nullptr ? left_out_ : row->sums.bytes) += bytes;
  if (row != nullptr) processes_[pid].read[row] += bytes;
  return row;
}

void Reads::add(int pid, const FileRead& read) {
  Row* const row = count(pid, read.file, read.bytes);
  if (row == nullptr) return;
  ++row->sums.requests;
  row->sums.drive_bytes += row->sums.way == ReadWay::calls ? read.kib_from_drive * std::uint64_t{1024} : read.bytes;
  row->thread_time += read.span.length();
  timeline_.charge(row->account, pid, read.thread, read.span);
}

void Reads::add(int pid, const PagesTouched& pages) {
  Row* const row = count(pid, pages.file, pages.bytes);
  if (row == nullptr) return;
  row->sums.requests += pages.major_faults;
  row->sums.drive_bytes += pages.drive_bytes;
  row->thread_time += pages.span.length() * std::max(pages.threads, 1);
  if (pages.stalled) row->stalled += pages.span.length();
  timeline_.charge(row->account, pid, 0, pages.span);
}

void Reads::close(int pid) {
  const auto process = processes_.extract(pid);
  if (!process) return;
  for (const auto& [row, bytes] : process.mapped().read) {
    // Weights may be halved on the way, by a change of type.
    if (row->sums.way == ReadWay::cufile || process.mapped().sent >= bytes / 5 * 2) row->bytes_into_gpu += bytes;
  }
}

std::vector<TracedReads> Reads::rows() const {
  constexpr std::size_t most_rows = 32;
  std::vector<TracedReads> all;
  for (const auto& [key, row] : rows_) {
    if (row.sums.bytes == 0 || row.account.spent == 0) continue;
    TracedReads& reads = all.emplace_back(row.sums);
    reads.drive_bytes = std::min(reads.drive_bytes, reads.bytes);
    reads.seconds = seconds_in(row.account.spent);
    reads.waited_seconds = seconds_in(row.account.waited);
    reads.threads = seconds_in(row.thread_time) / reads.seconds;
    if (reads.way == ReadWay::mapping) reads.stalled_seconds = std::min(seconds_in(row.stalled), reads.seconds);
    reads.into_gpu = row.bytes_into_gpu > reads.bytes / 2;
    reads.sites = row.sites.top();
  }
  std::ranges::stable_sort(all, std::greater{}, &TracedReads::waited_seconds);
  all.resize(std::min(all.size(), most_rows));
  return all;
}

}  // namespace gpupath::trace
