#include "model/causes.hpp"

#include <array>
#include <utility>

#include "base/text.hpp"

namespace gpupath {

Cause cause_of(std::string_view message) {
  using enum Cause;
  constexpr auto signatures = std::to_array<std::pair<std::string_view, Cause>>({
      {"cuda_error_system_not_ready", fabric_not_ready},
      {"cuda_error_system_driver_mismatch", driver_mismatch},
      {"cuda_error_compat_not_supported_on_device", driver_mismatch},
      {"version mismatch", driver_mismatch},
      {"cuda_error_ecc_uncorrectable", memory_error},
      {"cuda_error_nvlink_uncorrectable", nvlink_error},
      {"cuda_error_contained", contained_error},
      {"cannot open shared object", library_missing},
      {"gpupath's kernels were built by", kernels_unsuited},
      {"dev_no: 0:", no_block_device},
      {"udev", no_udev_record},
      {"/dev/dm-", stacked_device},
      {"/dev/mapper", stacked_device},
      {"raid", stacked_device},
      {"mount option", mount_option},
      {"open flag", open_flags},
      {"o_direct", open_flags},
  });
  const std::string text = lower(message);
  for (const auto& [words, cause] : signatures) {
    if (text.find(words) != npos) return cause;
  }
  return unknown;
}

}  // namespace gpupath
