#include "checkpoint/header.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "gpupath/file.hpp"
#include "io/system.hpp"

namespace gpupath::checkpoint {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t longest_json = 100'000'000;  // the safetensors library's own limit

constexpr auto known_dtypes = std::to_array<Dtype>(
    {{"BF16", 16},   {"F32", 32},    {"F16", 16},        {"F8_E4M3", 8},    {"U8", 8},      {"I8", 8},
     {"I32", 32},    {"I64", 64},    {"BOOL", 8},        {"F64", 64},       {"C64", 64},    {"U16", 16},
     {"I16", 16},    {"U32", 32},    {"U64", 64},        {"F8_E5M2", 8},    {"F8_E8M0", 8}, {"F4", 4},
     {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}});

void read_exactly(const std::string& path, int descriptor, std::span<char> into, std::uint64_t offset) {
  while (!into.empty()) {
    const ssize_t got = pread(descriptor, into.data(), into.size(), static_cast<off_t>(offset));
    if (got == 0) throw Malformed(path, "the file was truncated while it was read");
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) io::fail("read", path, errno);
    into = into.subspan(got);
    offset += got;
  }
}

/// Gives `take(key, value)` each member of a JSON object in turn, so that a header is never held whole.
void read_members(const std::string& path, const char* what, int descriptor, std::uint64_t offset, std::uint64_t size,
                  const auto& take) {
  constexpr int deepest = 64;
  const auto invalid = [&](const std::string& why) {
    return Malformed(path, fmt::format("the {} is not valid JSON: {}", what, why));
  };
  std::string text(size, '\0');
  read_exactly(path, descriptor, text, offset);
  std::unordered_set<std::string> keys;
  const std::string* name = nullptr;
  std::size_t inner_keys = 0;
  const auto on_event = [&](int depth, Json::parse_event_t event, Json& value) {
    using Event = Json::parse_event_t;
    if (depth > deepest) throw invalid("it is nested too deeply");
    if (depth == 2 && event == Event::key) ++inner_keys;
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
    if (event == Event::key) {
      const auto [entry, is_new] = keys.insert(value.get<std::string>());
      if (!is_new) throw invalid(fmt::format("'{}' appears twice", *entry));
      name = &*entry;
      inner_keys = 0;
      return true;
    }
    if (name == nullptr) return false;
    if (value.is_object() && value.size() != inner_keys)
      throw invalid(fmt::format("a key of '{}' appears twice", *name));
    take(*name, value);
    return false;
  };
  try {
    if (!Json::parse(text, on_event).is_object())
      throw Malformed(path, fmt::format("the {} is not a JSON object", what));
  } catch (const Json::exception& error) {
    throw invalid(std::string(error.what()).substr(0, 200));
  }
}

/// False unless it is a list of at most 64 whole numbers, none negative.
bool read_naturals(const Json& fields, const char* key, std::vector<std::int64_t>& into) {
  const auto list = fields.find(key);
  if (list == fields.end() || !list->is_array() || list->size() > 64) return false;
  for (const Json& item : *list) {
    if (!item.is_number_unsigned() || into.emplace_back(item.get<std::int64_t>()) < 0) return false;
  }
  return true;
}

/// None if a framework could not even lay the shape out.
std::optional<std::uint64_t> elements_of(const std::vector<std::int64_t>& shape) {
  std::uint64_t product = 1;
  for (const std::int64_t length : shape) {
    if (__builtin_mul_overflow(product, std::max<std::uint64_t>(length, 1), &product) || product >> 57U != 0)
      return std::nullopt;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : product;
}

Entry entry_of(const std::string& path, const std::string& key, const Json& fields, std::uint64_t data_start,
               std::uint64_t data_size) {
  const auto refusal = [&](const std::string& why) { return Malformed(path, fmt::format("tensor '{}' {}", key, why)); };
  if (!fields.is_object()) throw refusal("is not described by a JSON object");
  const auto named = fields.find("dtype");
  const std::string name = named != fields.end() && named->is_string() ? named->get<std::string>() : "";
  const auto* dtype = std::ranges::find(known_dtypes, name, &Dtype::name);
  if (dtype == known_dtypes.end()) throw refusal(fmt::format("has the unknown dtype '{}'", name));
  Entry entry{key, static_cast<std::size_t>(dtype - known_dtypes.begin())};
  const auto elements = read_naturals(fields, "shape", entry.shape) ? elements_of(entry.shape) : std::nullopt;
  if (!elements) throw refusal("has no valid shape");
  std::vector<std::int64_t> ends;
  if (!read_naturals(fields, "data_offsets", ends) || ends.size() != 2 || ends[0] > ends[1])
    throw refusal("has no valid data_offsets");
  if (static_cast<std::uint64_t>(ends[1]) > data_size) {
    throw refusal(
        fmt::format("ends at byte {}, past the end of the file's {} bytes of data: the file is truncated; "
                    "download or copy it again",
                    ends[1], data_size));
  }
  entry.offset = data_start + ends[0];
  entry.size = ends[1] - ends[0];
  if (*elements * dtype->bits % 8 != 0 || *elements * dtype->bits / 8 != entry.size)
    throw refusal(fmt::format("has {} bytes, which does not fit {} of shape {}", entry.size, name, entry.shape));
  return entry;
}

/// What a file is, if its first bytes show that it is something else.
const char* other_kind_of(std::string_view lead) {
  if (lead == "version ") return "this is a Git LFS pointer, not the checkpoint; run `git lfs pull`";
  if (lead.starts_with("GGUF")) return "this is a GGUF file, not safetensors";
  if (lead.starts_with("PK\x03\x04") || lead.starts_with("\x80\x02\x8a\x0a") || lead.starts_with("\x80\x04\x95"))
    return "this is a pickle of PyTorch's (.bin, .pt), not safetensors; read it with torch.load, and convert it with "
           "gpupath.save_safetensors";
  return nullptr;
}

std::uint64_t header_length(const std::string& path, int descriptor, std::uint64_t file_size) {
  std::array<char, 8> lead{};
  if (file_size < lead.size()) throw Malformed(path, "the file is too short to have a header");
  read_exactly(path, descriptor, lead, 0);
  const auto length = std::bit_cast<std::uint64_t>(lead);
  if (length <= longest_json && length <= file_size - lead.size()) return length;
  if (const char* kind = other_kind_of({lead.data(), lead.size()})) throw Malformed(path, kind);
  throw Malformed(path,
                  length > longest_json
                      ? fmt::format("the header is too large: {} bytes, where the limit is {}", length, longest_json)
                      : fmt::format("the header of {} bytes passes the end of the file", length));
}

}  // namespace

std::span<const Dtype> dtypes() { return known_dtypes; }

Header read_header(const std::string& path, int descriptor, std::uint64_t file_size) {
  const std::uint64_t data_start = 8 + header_length(path, descriptor, file_size);
  Header header{.stray_bytes = file_size - data_start};
  read_members(path, "header", descriptor, 8, data_start - 8, [&](const std::string& key, const Json& value) {
    if (key != "__metadata__") {
      header.entries.push_back(entry_of(path, key, value, data_start, file_size - data_start));
    } else if (value.is_object()) {
      header.metadata.emplace();
      for (const auto& pair : value.items()) {
        if (pair.value().is_string()) header.metadata->emplace(pair.key(), pair.value().get<std::string>());
      }
    }
  });
  std::ranges::stable_sort(header.entries, {}, [](const Entry& entry) { return std::pair{entry.offset, entry.size}; });
  const Entry* last = nullptr;
  for (const Entry& entry : header.entries) {
    if (entry.size == 0) continue;
    if (last != nullptr && last->offset + last->size > entry.offset)
      throw Malformed(path, fmt::format("tensors '{}' and '{}' overlap", last->name, entry.name));
    header.stray_bytes -= entry.size;
    last = &entry;
  }
  return header;
}

std::map<std::string, std::vector<std::string>> read_index(const std::string& path) {
  if (std::error_code ignored;
      std::filesystem::exists(path, ignored) && !std::filesystem::is_regular_file(path, ignored))
    throw Malformed(path, "the index is not a regular file");
  const File file(path, "r", Settings{});
  if (file.size() > longest_json) throw Malformed(path, fmt::format("the index is larger than {} bytes", longest_json));
  std::optional<std::map<std::string, std::vector<std::string>>> shards;
  read_members(path, "index", file.descriptor(), 0, file.size(), [&](const std::string& key, const Json& value) {
    if (key != "weight_map" || !value.is_object()) return;
    shards.emplace();
    for (const auto& pair : value.items()) {
      if (!pair.value().is_string()) throw Malformed(path, fmt::format("tensor '{}' names no shard", pair.key()));
      (*shards)[pair.value().get<std::string>()].push_back(pair.key());
    }
  });
  if (!shards) throw Malformed(path, "the index has no weight_map");
  return std::move(*shards);
}

}  // namespace gpupath::checkpoint
