#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "checkpoint/header.hpp"
#include "gpupath/file.hpp"

namespace gpupath::checkpoint {

struct Shard {
  std::string path;
  Header header;
  /// Its size and time of change, which tell when the path has passed to other bytes.
  std::array<std::int64_t, 3> identity;
};

struct Tensor {
  std::size_t shard;
  const Entry* entry;
};

/// A name that the checkpoint lacks.
class Missing : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The checked headers of one or more checkpoints. It holds no file open, since there can be thousands.
class Checkpoint {
 public:
  struct Choice {
    std::optional<std::string> variant;
    std::optional<std::vector<std::string>> names;  ///< a shard in which an index has none of them is not opened
    bool plain_files = false;                       ///< no path is a folder or an index
  };

  /// Throws Malformed, Missing or Error.
  Checkpoint(const std::vector<std::string>& paths, const Choice& choice);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  const std::vector<Shard>& shards() const { return shards_; }
  /// Those chosen, by shard, and in the order of their bytes.
  const std::vector<Tensor>& tensors() const { return tensors_; }
  /// Throws Missing.
  const Tensor& tensor(std::string_view name) const;
  std::uint64_t bytes() const;

  /// Throws Malformed if it is no longer the file whose header was read.
  std::shared_ptr<const File> open(std::size_t shard, const Settings& settings) const;

 private:
  std::string label_;
  std::vector<Shard> shards_;
  std::vector<Tensor> tensors_;
  std::unordered_map<std::string_view, std::size_t> by_name_;
};

/// How to read `bytes` of tensors. With no word on the page cache, they are left there if they fit.
Settings settings_for(std::uint64_t bytes, bool into_host, std::optional<bool> page_cache);

}  // namespace gpupath::checkpoint
