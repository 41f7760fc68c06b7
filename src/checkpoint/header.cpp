#include "checkpoint/header.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <simdjson.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_set>

#include "base/text.hpp"
#include "gpupath/file.hpp"
#include "io/system.hpp"

namespace gpupath::checkpoint {
namespace {

namespace dom = simdjson::dom;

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

void require_no_repeats(const std::string& path, const char* what, dom::object object) {
  std::unordered_set<std::string_view> keys(object.size());
  for (const auto member : object) {
    if (!keys.insert(member.key).second)
      throw Malformed(path, fmt::format("the {} is not valid JSON: '{}' appears twice", what, member.key));
  }
}

dom::object parse_object(dom::parser& parser, const std::string& path, const char* what, int descriptor,
                         std::uint64_t offset, std::uint64_t size) {
  simdjson::padded_string text(size);
  read_exactly(path, descriptor, {text.data(), text.size()}, offset);
  // An editor may have put a byte order mark before an index.
  if (std::string_view(text).starts_with("\xEF\xBB\xBF")) std::memset(text.data(), ' ', 3);
  dom::element root;
  if (const auto error = parser.parse(text).get(root))
    throw Malformed(path, fmt::format("the {} is not valid JSON: {}", what, simdjson::error_message(error)));
  dom::object object;
  if (root.get(object) != simdjson::SUCCESS) throw Malformed(path, fmt::format("the {} is not a JSON object", what));
  require_no_repeats(path, what, object);
  return object;
}

/// False unless it is a list of at most 64 whole numbers, none negative.
bool read_naturals(simdjson::simdjson_result<dom::element> value, std::vector<std::int64_t>& into) {
  into.clear();
  dom::array list;
  if (value.get(list) != simdjson::SUCCESS || list.size() > 64) return false;
  for (const dom::element item : list) {
    if (item.get(into.emplace_back()) != simdjson::SUCCESS || into.back() < 0) return false;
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

Entry entry_of(const std::string& path, dom::key_value_pair member, std::uint64_t data_start, std::uint64_t data_size) {
  const auto refusal = [&](const std::string& why) {
    return Malformed(path, fmt::format("tensor '{}' {}", printable(member.key), why));
  };
  dom::object fields;
  if (member.value.get(fields) != simdjson::SUCCESS) throw refusal("is not described by a JSON object");
  if (fields.size() > 3) require_no_repeats(path, "header", fields);
  std::string_view name;
  const bool is_named = fields["dtype"].get(name) == simdjson::SUCCESS;
  const auto* dtype = std::ranges::find(known_dtypes, name, &Dtype::name);
  if (!is_named || dtype == known_dtypes.end()) throw refusal(fmt::format("has the unknown dtype '{}'", name));
  Entry entry{std::string(member.key), static_cast<std::size_t>(dtype - known_dtypes.begin())};
  const auto elements = read_naturals(fields["shape"], entry.shape) ? elements_of(entry.shape) : std::nullopt;
  if (!elements) throw refusal("has no valid shape");
  std::vector<std::int64_t> ends;
  if (!read_naturals(fields["data_offsets"], ends) || ends.size() != 2 || ends[0] > ends[1])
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
  dom::parser parser;
  Header header{.stray_bytes = file_size - data_start};
  for (const auto member : parse_object(parser, path, "header", descriptor, 8, data_start - 8)) {
    if (member.key != "__metadata__") {
      header.entries.push_back(entry_of(path, member, data_start, file_size - data_start));
    } else if (dom::object metadata; member.value.get(metadata) == simdjson::SUCCESS) {
      header.metadata.emplace();
      for (const auto pair : metadata) {
        if (std::string_view text; pair.value.get(text) == simdjson::SUCCESS) header.metadata->emplace(pair.key, text);
      }
    }
  }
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
  dom::parser parser;
  dom::object map;
  if (parse_object(parser, path, "index", file.descriptor(), 0, file.size())["weight_map"].get(map) !=
      simdjson::SUCCESS)
    throw Malformed(path, "the index has no weight_map");
  require_no_repeats(path, "index", map);
  std::map<std::string, std::vector<std::string>> shards;
  for (const auto member : map) {
    std::string_view shard;
    if (member.value.get(shard) != simdjson::SUCCESS)
      throw Malformed(path, fmt::format("tensor '{}' names no shard", member.key));
    shards[std::string(shard)].emplace_back(member.key);
  }
  return shards;
}

}  // namespace gpupath::checkpoint
