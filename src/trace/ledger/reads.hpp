#pragma once
// Sums the reads of files, by folder, ending and way.

#include <map>
#include <set>
#include <unordered_map>

#include "trace/ledger/sites.hpp"
#include "trace/ledger/timeline.hpp"

namespace gpupath::trace {

/// What a process has touched of a mapped file since the last look.
struct PagesTouched {
  Span span;
  std::uint64_t file;
  std::uint64_t bytes, drive_bytes, major_faults;
  int threads;   ///< that were running or waiting for a drive
  bool stalled;  ///< one was waiting for a drive
};

class Reads {
 public:
  explicit Reads(Timeline& timeline) : timeline_(timeline) {}

  void name(const FileNamed& file);
  void locate(std::uint64_t file, const std::string& place, Nanos weight);
  void add(int pid, const FileRead& read);
  void add(int pid, const PagesTouched& pages);
  void add_sent_to_gpu(int pid, std::uint64_t bytes) { processes_[pid].sent += bytes; }
  /// Says of what the process read whether it went into a GPU.
  void close(int pid);

  /// Once the timeline is settled and all processes are closed.
  std::vector<TracedReads> rows() const;
  std::uint64_t bytes_left_out() const { return left_out_; }

 private:
  struct Row {
    Account account{Account::Kind::reads};
    TracedReads sums;
    std::uint64_t largest = 0;
    std::uint64_t bytes_into_gpu = 0;
    Nanos thread_time = 0, stalled = 0;
    Tally sites;
  };
  struct Process {
    std::map<Row*, std::uint64_t> read;
    std::uint64_t sent = 0;
  };

  Row* row_of(std::uint64_t file);
  Row* count(int pid, std::uint64_t file, std::uint64_t bytes);

  Timeline& timeline_;
  std::map<std::tuple<std::string, std::string, ReadBy>, Row> rows_;
  /// When the first is full, it replaces the second, so the files in use stay known.
  std::unordered_map<std::uint64_t, Row*> files_, older_files_;
  std::map<int, Process> processes_;
  std::uint64_t left_out_ = 0;
};

}  // namespace gpupath::trace
