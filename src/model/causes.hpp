#pragma once
// The vendor's messages as causes that a rule can ask for. Reports keep the messages, so old ones gain new causes.

#include <string_view>

namespace gpupath {

enum class Cause {
  unknown,
  fabric_not_ready,
  driver_mismatch,
  memory_error,
  nvlink_error,
  contained_error,
  library_missing,
  kernels_unsuited,
  // Why cuFile turns a file down.
  no_block_device,
  no_udev_record,
  stacked_device,
  mount_option,
  open_flags,
};

/// Of several causes in one text, the one that comes first above.
Cause cause_of(std::string_view message);

}  // namespace gpupath
