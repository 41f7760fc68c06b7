#pragma once

#include <cstdint>
#include <string>

#include "gpupath/settings.hpp"

namespace gpupath {
inline namespace v1 {

/// Requests by the path that they took. The first three are cuFile's own counts.
struct PathCounts {
  std::uint64_t nvfs = 0;          ///< straight between drive and GPU, through the nvidia-fs module
  std::uint64_t p2pdma = 0;        ///< straight between drive and GPU, through the kernel's PCI P2PDMA
  std::uint64_t cufile_posix = 0;  ///< given to cuFile, which fell back to host memory
  std::uint64_t own_posix = 0;     ///< never given to cuFile
  std::uint64_t unknown = 0;       ///< given to cuFile, whose counters do not tell the path

  bool operator==(const PathCounts&) const = default;
};

/// What a transfer did.
struct Receipt {
  std::uint64_t bytes = 0;  ///< fewer than asked for only where a read met the end of the file
  std::uint64_t calls = 0;  ///< of cuFileRead, pread, mmap, cuFileWrite and pwrite
  PathCounts requests;
  std::string method;       ///< what moved most of the bytes: "mmap", "buffered", "direct" or "cufile"
  bool registered = false;  ///< cuFile was given registered memory only
  bool bounced = false;     ///< by inference, direct requests passed through a GPU buffer of cuFile's
  std::string reason;       ///< why not every request is known to be direct; empty if all are
};

/// The sums of all receipts in this process. A forked child starts from zero.
struct Totals {
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_written = 0;
  PathCounts reads;
  PathCounts writes;
};

GPUPATH_API Totals stats();

}  // namespace v1
}  // namespace gpupath
