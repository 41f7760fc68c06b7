#include "model/json_reader.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "model/failure.hpp"

namespace gpupath {
namespace {

using nlohmann::json;
const json& value_at(const auto& node) { return *static_cast<const json*>(node.tape); }

}  // namespace

struct JsonReader::Parsed {
  json document;
  std::unordered_map<std::string, Unknown> reasons;
};

JsonReader::JsonReader(std::string_view text) : parsed_(std::make_unique<Parsed>()) {
  try {
    parsed_->document = json::parse(text);
  } catch (const json::exception& error) {
    const std::string_view message = error.what();
    throw Failure(Exit::bad_input, fmt::format("not valid JSON:{:.160}", message.substr(message.find(']') + 1)));
  }
  Members top = members(root());
  if (const Node* found = top.find("unknowns")) {
    const PointerStep step(pointer_, "unknowns");
    std::vector<UnknownAt> unknowns;
    read(*found, unknowns);
    for (auto& entry : unknowns) parsed_->reasons[std::move(entry.pointer)] = {entry.why, std::move(entry.detail)};
  }
}

JsonReader::~JsonReader() = default;

const JsonReader::Node* JsonReader::Members::find(std::string_view key) {
  for (std::size_t tried = 0; tried < entries.size(); ++tried) {
    const auto& entry = entries[next];
    next = next + 1 == entries.size() ? 0 : next + 1;
    if (entry.first == key) return &entry.second;
  }
  return nullptr;
}

JsonReader::Node JsonReader::root() const { return {&parsed_->document}; }

JsonReader::Members JsonReader::members(Node node) const {
  if (!value_at(node).is_object()) reject("an object");
  Members all;
  for (const auto& [key, value] : value_at(node).get_ref<const json::object_t&>()) {
    all.entries.emplace_back(key, Node{&value});
  }
  return all;
}

std::vector<JsonReader::Node> JsonReader::items(Node node) const {
  if (!value_at(node).is_array()) reject("a list");
  std::vector<Node> nodes;
  for (const auto& item : value_at(node)) nodes.push_back({&item});
  return nodes;
}

bool JsonReader::is_null(Node node) { return value_at(node).is_null(); }

bool JsonReader::boolean(Node node) const {
  if (!value_at(node).is_boolean()) reject("true or false");
  return value_at(node).get<bool>();
}

std::uint64_t JsonReader::natural(Node node, std::uint64_t most) const {
  const json& value = value_at(node);
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > most) reject("a whole number, zero or more");
  return value.get<std::uint64_t>();
}

std::int64_t JsonReader::integer(Node node, std::int64_t least, std::int64_t most) const {
  const json& value = value_at(node);
  if (!value.is_number_integer() || value < least || value > most) reject("a whole number in range");
  return value.get<std::int64_t>();
}

double JsonReader::number(Node node) const {
  if (!value_at(node).is_number()) reject("a number");
  return value_at(node).get<double>();
}

std::string_view JsonReader::string(Node node) const {
  if (!value_at(node).is_string()) reject("a string");
  return value_at(node).get_ref<const std::string&>();
}

Unknown JsonReader::reason() const {
  const auto found = parsed_->reasons.find(pointer_);
  return found == parsed_->reasons.end() ? Unknown{} : found->second;
}

void JsonReader::reject(std::string_view wanted) const {
  throw Failure(Exit::bad_input, fmt::format("{} should be {}", pointer_.empty() ? "the document" : pointer_, wanted));
}

void JsonReader::reject_word(Node node) const {
  throw Failure(Exit::bad_input, fmt::format("{} holds the unknown word '{:.60}'", pointer_, string(node)));
}

}  // namespace gpupath
