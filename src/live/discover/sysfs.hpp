#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/files.hpp"

#include "base/os/files.hpp"

namespace gpupath::discover {

using os::system_path;

/// The names in a folder, sorted; none if it cannot be read.
std::vector<std::string> list_folder(const std::filesystem::path& path);
bool is_there(const std::filesystem::path& path);

}  // namespace gpupath::discover
