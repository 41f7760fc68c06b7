#pragma once
// Which files a path stands for, as transformers and diffusers name them.

#include <optional>
#include <string>
#include <vector>

namespace gpupath::checkpoint {

struct ShardName {
  std::string path;
  std::optional<std::vector<std::string>> listed;  ///< the tensors that an index expects there
};

/// `path` is a file, an index or a folder. In a folder, `variant` picks names such as model.fp16.safetensors.
/// Throws Malformed, or Error.
std::vector<ShardName> find_shards(const std::string& path, const std::optional<std::string>& variant);

}  // namespace gpupath::checkpoint
