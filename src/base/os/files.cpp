#include "base/os/files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/text.hpp"

namespace gpupath::os {
namespace {

Unknown unreadable(const std::filesystem::path& path, int error) {
  const Why why = error == ENOENT                     ? Why::not_present
                  : error == EACCES || error == EPERM ? Why::needs_root
                                                      : Why::failed;
  return {why, path.filename().string() + ": " + std::generic_category().message(error)};
}

}  // namespace

std::filesystem::path system_path(std::string_view path) {
  const char* root = std::getenv("HWLOC_FSROOT");
  return std::string(root == nullptr ? "" : root).append(path);
}

Fact<std::string> read_file(const std::filesystem::path& path, std::size_t most) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!file.is_open()) return unreadable(path, errno);
  std::string content;
  while (content.size() < most) {
    std::array<char, 16384> block;
    const auto count = read(file.get(), block.data(), std::min(block.size(), most - content.size()));
    if (count == 0) break;
    if (count > 0) content.append(block.data(), count);
    if (count < 0 && errno != EINTR) return unreadable(path, errno);
  }
  return content;
}

Fact<std::string> read_text(const std::filesystem::path& path) {
  return read_file(path).map([](const std::string& content) { return std::string(trim(content)); });
}

}  // namespace gpupath::os
