#pragma once

#include <cstddef>

#define GPUPATH_API __attribute__((visibility("default")))

namespace gpupath {
inline namespace v1 {

enum class CompatMode {
  automatic,  ///< the page cache where it is warm, else GPUDirect Storage where it is proven to work, else O_DIRECT
  on,         ///< never use cuFile
  off,        ///< always use cuFile for GPU memory, and fail if it cannot be used
};

/// How a read that does not go through cuFile gets its bytes.
enum class ReadMethod {
  automatic,
  mmap,      ///< the GPU copies straight out of the page cache, whose pages are pinned meanwhile
  buffered,  ///< pread
  direct,    ///< pread with O_DIRECT
};

struct GPUPATH_API Settings {
  CompatMode compat_mode = CompatMode::automatic;
  std::size_t task_size = std::size_t{4} << 20;           ///< a transfer is cut into requests of this size
  std::size_t gds_threshold = std::size_t{16} << 10;      ///< a smaller range never goes to cuFile
  unsigned threads = 0;                                   ///< 0 suits the count to the machine and the file
  std::size_t bounce_buffer_size = std::size_t{4} << 20;  ///< each thread stages through two of these
  ReadMethod read_method = ReadMethod::automatic;
  bool direct_writes = false;  ///< use O_DIRECT for the aligned parts of writes that do not go through cuFile

  /// The defaults, changed by the KVIKIO_* variables. Throws Error for a value that makes no sense.
  static Settings from_environment();
};

}  // namespace v1
}  // namespace gpupath
