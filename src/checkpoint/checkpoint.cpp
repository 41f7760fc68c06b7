#include "checkpoint/checkpoint.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <unordered_set>

#include "base/os/limits.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "checkpoint/shards.hpp"
#include "io/system.hpp"

namespace gpupath::checkpoint {
namespace {

using Names = std::unordered_set<std::string_view>;

decltype(Shard::identity) identity_of(const File& file, const std::string& path) {
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) io::fail("examine", path, errno);
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

std::vector<ShardName> shards_to_open(const std::vector<std::string>& paths, const Checkpoint::Choice& choice,
                                      const std::optional<Names>& wanted) {
  std::vector<ShardName> shards;
  for (const std::string& path : paths) {
    for (ShardName& shard : choice.plain_files ? std::vector<ShardName>{{path}} : find_shards(path, choice.variant)) {
      if (shard.listed && wanted)
        std::erase_if(*shard.listed, [&](const auto& name) { return !wanted->contains(name); });
      if (!shard.listed || !shard.listed->empty()) shards.push_back(std::move(shard));
    }
  }
  return shards;
}

}  // namespace

Checkpoint::Checkpoint(const std::vector<std::string>& paths, const Choice& choice)
    : label_(paths.size() == 1 ? paths[0] : "the checkpoint") {
  const auto set_of = [](const std::optional<std::vector<std::string>>& names) {
    return names ? std::optional(Names(names->begin(), names->end())) : std::nullopt;
  };
  const std::optional<Names> wanted = set_of(choice.names);
  const std::vector<ShardName> names = shards_to_open(paths, choice, wanted);
  shards_.reserve(names.size());
  for (const auto& [path, listed] : names) {
    const File file(path, "r", Settings{});
    const auto identity = identity_of(file, path);
    const Shard& shard = shards_.emplace_back(Shard{path, read_header(path, file.descriptor(), file.size()), identity});
    const std::optional<Names> in_index = set_of(listed);
    const std::optional<Names>& chosen = in_index ? in_index : wanted;
    if (by_name_.empty()) by_name_.reserve(shard.header.entries.size());
    for (const Entry& entry : shard.header.entries) {
      if (chosen && !chosen->contains(entry.name)) continue;
      if (const auto [known, is_new] = by_name_.emplace(entry.name, tensors_.size()); !is_new)
        throw Malformed(label_, fmt::format("tensor '{}' is in both {} and {}", entry.name,
                                            shards_[tensors_[known->second].shard].path, path));
      tensors_.push_back({shards_.size() - 1, &entry});
    }
    for (const std::string& name : listed.value_or(std::vector<std::string>{})) {
      if (!by_name_.contains(name))
        throw Malformed(path, fmt::format("the index puts tensor '{}' here, and it is not", name));
    }
  }
  for (const std::string& name : choice.names.value_or(std::vector<std::string>{})) tensor(name);
}

const Tensor& Checkpoint::tensor(std::string_view name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) throw Missing(fmt::format("{} has no tensor '{}'", label_, name));
  return tensors_[found->second];
}

std::uint64_t Checkpoint::bytes() const {
  std::uint64_t sum = 0;
  for (const Tensor& tensor : tensors_) sum += tensor.entry->size;
  return sum;
}

std::shared_ptr<const File> Checkpoint::open(std::size_t shard, const Settings& settings) const {
  const Shard& own = shards_.at(shard);
  auto file = std::make_shared<const File>(own.path, "r", settings);
  if (identity_of(*file, own.path) != own.identity) throw Malformed(own.path, "the file changed during the load");
  return file;
}

Settings settings_for(std::uint64_t bytes, bool into_host, std::optional<bool> page_cache) {
  Settings settings = Settings::from_environment();
  // Smaller tensors are read several at a time.
  if (settings.gds_threshold == Settings{}.gds_threshold && settings.compat_mode != CompatMode::off)
    settings.gds_threshold = 256 * KiB;
  // In host memory, the tensors take as much room again.
  const bool caches = page_cache ? *page_cache : bytes / 4 * (into_host ? 9 : 5) <= os::free_memory();
  if (caches && settings.compat_mode != CompatMode::off && settings.read_method != ReadMethod::direct) {
    settings.compat_mode = CompatMode::on;
    settings.read_method = ReadMethod::buffered;
  }
  return settings;
}

}  // namespace gpupath::checkpoint
