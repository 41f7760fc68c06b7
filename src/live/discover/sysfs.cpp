#include "live/discover/sysfs.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace gpupath::discover {

std::vector<std::string> list_folder(const std::filesystem::path& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

bool is_there(const std::filesystem::path& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace gpupath::discover
