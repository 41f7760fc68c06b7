#pragma once
// What the preloaded library leaves for `gpupath trace`, in the folder that trace_folder_variable names.

#include <array>
#include <atomic>
#include <cstdint>

namespace gpupath::trace {

inline constexpr const char* trace_library_name = "libgpupath-trace.so";
inline constexpr const char* trace_folder_variable = "GPUPATH_TRACE_FOLDER";
inline constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";
/// The folder's files: one that shows that the library was loaded at all, the records, and NCCL's logs.
inline constexpr const char* trace_sign_of_life = "loaded";
inline constexpr const char* trace_record_prefix = "record-";
inline constexpr const char* trace_log_prefix = "nccl-";

/// The variables that can keep a program from reaching cuFile's direct path.
inline constexpr std::array<const char*, 3> traced_variables{"KVIKIO_COMPAT_MODE", "KVIKIO_GDS_THRESHOLD",
                                                             "CUFILE_FORCE_COMPAT_MODE"};

/// One process's file, which it keeps mapped, so that a killed process leaves its counts too.
struct TraceRecord {
  struct Side {
    std::uint64_t calls;  ///< that the library saw end or be queued; change it only through std::atomic_ref
    std::uint64_t failed_calls;
    std::uint64_t total, p2pdma, nvfs, posix, errors;  ///< cuFile's own counts, at the last look
  };

  int pid;
  std::array<char, 32> program;
  bool uses_cuda;
  bool uses_kvikio;
  bool uses_streams;  ///< change it only through std::atomic_ref
  bool compat_forced;
  int cufile_version;
  int open_error;
  int register_error;
  Side reads;
  Side writes;
  std::uint64_t batch_errors;  ///< a batch's results do not say which were reads
  std::array<std::array<char, 32>, traced_variables.size()> variables;
};

}  // namespace gpupath::trace
