#pragma once
// The header of a safetensors file, and the index of a sharded checkpoint. Nothing in either is trusted.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace gpupath::checkpoint {

/// The message names the file, and the tensor if there is one.
class Malformed : public std::runtime_error {
 public:
  Malformed(const std::string& path, const std::string& why) : std::runtime_error(path + ": " + why) {}
};

struct Dtype {
  std::string_view name;
  unsigned bits;
};
std::span<const Dtype> dtypes();

struct Entry {
  std::string name;
  std::size_t dtype;  ///< an index into dtypes()
  std::vector<std::int64_t> shape;
  std::uint64_t offset;  ///< from the start of the file
  std::uint64_t size;
};

struct Header {
  std::vector<Entry> entries;  ///< in the order of their bytes
  std::optional<std::map<std::string, std::string>> metadata;
  std::uint64_t stray_bytes = 0;  ///< that belong to no tensor
};

// Both throw Malformed, or Error where the file cannot be read.

Header read_header(const std::string& path, int descriptor, std::uint64_t file_size);
/// The names of each shard's tensors.
std::map<std::string, std::vector<std::string>> read_index(const std::string& path);

}  // namespace gpupath::checkpoint
