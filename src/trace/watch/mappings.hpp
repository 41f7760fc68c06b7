#pragma once
// A mapped file is read by page faults, which no wrapper sees. So a few of its pages are watched for becoming present.

#include <map>
#include <vector>

#include "trace/ledger/ledger.hpp"
#include "trace/watch/process_files.hpp"

namespace gpupath::trace {

/// Those of one process.
class Mappings {
 public:
  explicit Mappings(int pid) : pid_(pid) {}

  void add(const Mapped& mapped);
  void remove(std::uint64_t address, std::uint64_t bytes);
  /// `pageable` outside them all.
  CopyMemory memory_at(std::uint64_t address) const;
  /// Tells the ledger what has been touched since the last look.
  void look(Ledger& ledger);

 private:
  struct Mapping {
    Mapped whole;
    std::uint64_t stride = 0;
    std::vector<std::uint64_t> untouched;  ///< addresses, each of which stands for a stride
  };
  struct Counts {
    Nanos time = 0;
    std::uint64_t drive_bytes = 0, major_faults = 0;
  };

  int pid_;
  std::map<std::uint64_t, Mapping> by_address_;
  Counts counted_;  ///< up to when the process's time and traffic are spoken for
  Nanos last_look_ = 0;
  Nanos reading_until_ = 0;  ///< until then, a look with no new page is taken to fall between two that are watched
};

}  // namespace gpupath::trace
