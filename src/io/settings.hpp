#pragma once

#include <optional>
#include <string_view>

#include "gpupath/settings.hpp"

namespace gpupath::io {

inline constexpr unsigned most_threads = 1024;

/// Takes KvikIO's spellings, in any case: auto; on, true, yes, 1; off, false, no, 0.
std::optional<CompatMode> parse_compat_mode(std::string_view text);
const char* name_of(CompatMode mode);
/// Throws Error.
void validate(const Settings& settings);

}  // namespace gpupath::io
