#include "checkpoint/shards.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/text.hpp"
#include "checkpoint/header.hpp"
#include "io/system.hpp"

namespace gpupath::checkpoint {
namespace {

namespace fs = std::filesystem;

std::vector<ShardName> shards_of_index(const fs::path& index) {
  std::vector<ShardName> shards;
  for (auto& [name, tensors] : read_index(index)) {
    if (name.find('\0') != npos) throw Malformed(index, "the name of a shard holds a null character");
    // A link is the user's own doing, and is followed. A name comes with the download.
    const fs::path within = fs::path(name).lexically_normal();
    if (within.is_absolute() || (!within.empty() && *within.begin() == ".."))
      throw Malformed(index, fmt::format("the shard '{}' lies outside the folder", name));
    shards.push_back({index.parent_path() / within, std::move(tensors)});
  }
  return shards;
}

/// "00002-of-00003" within a name.
struct Numbering {
  std::size_t at, length;
  std::string number, total;
};

std::optional<Numbering> numbering_of(const std::string& name) {
  constexpr const char* digits = "0123456789";
  const auto middle = name.rfind("-of-");
  if (middle == npos || middle == 0) return std::nullopt;
  const auto at = name.find_last_not_of(digits, middle - 1) + 1;
  const auto end = std::min(name.find_first_not_of(digits, middle + 4), name.size());
  if (at == middle || end == middle + 4) return std::nullopt;
  return Numbering{at, end - at, name.substr(at, middle - at), name.substr(middle + 4, end - middle - 4)};
}

/// Without an index, only the shards' numbers show that a download broke off.
void require_every_shard(const fs::path& folder, const std::vector<std::string>& names) {
  std::map<std::tuple<std::string, std::string, std::string>, std::pair<std::set<std::uint64_t>, std::size_t>> series;
  for (const std::string& name : names) {
    const auto own = numbering_of(name);
    if (!own) continue;
    auto& [numbers, width] = series[{name.substr(0, own->at), own->total, name.substr(own->at + own->length)}];
    width = numbers.empty() ? own->number.size() : std::min(width, own->number.size());
    numbers.insert(to_number<std::uint64_t>(own->number).value_or(0));
  }
  for (const auto& [key, found] : series) {
    const auto& [stem, total, ending] = key;
    const std::uint64_t first = found.first.contains(0) ? 0 : 1;  // some writers count from 0
    for (std::uint64_t i = 0; i < to_number<std::uint64_t>(total).value_or(0); ++i) {
      if (found.first.contains(first + i)) continue;
      throw Malformed(folder,
                      fmt::format("the shard {}{:0{}}-of-{}{} is missing; download or copy the checkpoint again", stem,
                                  first + i, found.second, total, ending));
    }
  }
}

/// A name taken apart: model.fp16-00001-of-00002.safetensors, model.safetensors.index.fp16.json and the like.
struct Member {
  std::string name, stem, variant;
  bool is_index;
};

std::optional<Member> member_of(const std::string& name) {
  constexpr std::string_view ending = ".safetensors";
  constexpr std::string_view index_mark = ".safetensors.index";
  const auto mark = name.rfind(index_mark);
  const bool is_index = mark != npos && name.ends_with(".json");
  if (name.starts_with('.') || (!is_index && !name.ends_with(ending))) return std::nullopt;
  std::string rest = is_index ? name.substr(0, name.size() - 5).erase(mark, index_mark.size())
                              : name.substr(0, name.size() - ending.size());
  if (const auto own = numbering_of(rest); own && own->at > 0) rest.erase(own->at - 1, own->length + 1);
  const auto dot = rest.rfind('.');
  return Member{name, rest.substr(0, dot), dot == npos ? "" : rest.substr(dot + 1), is_index};
}

/// Those of the variant. A dot may also be part of a plain name, so by default only a variant of another is left out.
std::vector<Member> members_of(const fs::path& folder, const std::optional<std::string>& variant) {
  std::vector<Member> members;
  std::set<std::string> plain_stems;
  bool has_pickles = false;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    has_pickles = has_pickles || entry->path().extension() == ".bin";
    if (auto member = member_of(entry->path().filename())) members.push_back(std::move(*member));
    if (!members.empty() && members.back().variant.empty()) plain_stems.insert(members.back().stem);
  }
  if (error) io::fail("list", folder.native(), error.value());
  std::erase_if(members, [&](const Member& member) {
    return variant ? member.variant != *variant : !member.variant.empty() && plain_stems.contains(member.stem);
  });
  std::ranges::sort(members, {}, &Member::name);
  if (!members.empty()) return members;
  throw Error(ENOENT, fmt::format("the directory {} holds no .safetensors file{}", folder.native(),
                                  variant       ? fmt::format(" of the variant '{}'", *variant)
                                  : has_pickles ? "; its .bin files are PyTorch's pickles, which torch.load reads"
                                                : ""));
}

std::vector<ShardName> shards_of_folder(const fs::path& folder, const std::optional<std::string>& variant) {
  const std::vector<Member> members = members_of(folder, variant);
  const auto has = [&](const std::string& name) { return std::ranges::count(members, name, &Member::name) > 0; };
  const auto single_of = [](const std::string& stem, const std::string& kind) {
    return stem + (kind.empty() ? "" : '.' + kind) + ".safetensors";
  };
  // Saving a model as one file can leave its older shards behind, so the file wins, as it does in transformers.
  if (const auto single = single_of("model", variant.value_or("")); has(single)) return {{folder / single}};
  std::vector<const Member*> indexes;
  std::vector<std::string> names;
  for (const Member& member : members) {
    if (member.is_index && member.stem == "model" && member.variant == variant.value_or(""))
      return shards_of_index(folder / member.name);
    if (member.is_index) indexes.push_back(&member);
    if (!member.is_index) names.push_back(member.name);
  }
  if (indexes.size() > 1)
    throw Malformed(folder,
                    fmt::format("it has several indexes ({}, {}); name one", indexes[0]->name, indexes[1]->name));
  if (!indexes.empty()) {
    const std::string single = single_of(indexes[0]->stem, indexes[0]->variant);
    return has(single) ? std::vector<ShardName>{{folder / single}} : shards_of_index(folder / indexes[0]->name);
  }
  require_every_shard(folder, names);
  std::vector<ShardName> shards;
  for (const std::string& name : names) shards.push_back({folder / name});
  return shards;
}

}  // namespace

std::vector<ShardName> find_shards(const std::string& path, const std::optional<std::string>& variant) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) return shards_of_folder(path, variant);
  return path.ends_with(".json") ? shards_of_index(path) : std::vector<ShardName>{{path}};
}

}  // namespace gpupath::checkpoint
