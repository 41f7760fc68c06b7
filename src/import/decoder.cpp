#include "import/decoder.hpp"

#include <algorithm>
#include <array>

#include "import/piece.hpp"

namespace gpupath::import {
namespace {

constexpr std::size_t sample_bytes = 4096;

void refuse_binary(std::string_view text) {
  for (const std::string_view magic : {"\x1f\x8b", "PK\x03\x04", "\x28\xb5\x2f\xfd", "\3757zXZ"}) {
    if (text.starts_with(magic)) throw unrecognised("it is compressed, so unpack it first");
  }
  text = text.substr(0, sample_bytes);
  const auto controls = std::ranges::count_if(text, [](unsigned char c) { return c < 7 || (c > 15 && c < 27); });
  if (static_cast<std::size_t>(controls) * 32 > text.size()) throw unrecognised("it is binary, not text");
}

}  // namespace

void Decoder::decide(std::string_view& block) {
  // Without a byte-order mark, UTF-16 shows by the zero half of each ASCII character.
  std::array<std::size_t, 2> zeros{};
  const std::size_t sampled = std::min(block.size(), sample_bytes);
  for (std::size_t i = 0; i < sampled; ++i) zeros.at(i % 2) += block[i] == 0 ? 1 : 0;
  const auto halves = [&](std::size_t side) { return zeros.at(side) * 3 > sampled && zeros.at(1 - side) == 0; };
  const bool little = block.starts_with("\xff\xfe");
  const bool big = block.starts_with("\xfe\xff");
  encoding_ = little || halves(1) ? Encoding::utf16_little : big || halves(0) ? Encoding::utf16_big : Encoding::utf8;
  if (little || big) block.remove_prefix(2);
}

void Decoder::take_unit(char32_t unit) {
  if (unit >= 0xd800 && unit < 0xdc00) {
    high_surrogate_ = unit;
    return;
  }
  if (unit >= 0xdc00 && unit < 0xe000) {
    unit = high_surrogate_ == 0 ? 0xfffd : 0x10000 + ((high_surrogate_ - 0xd800) << 10U) + (unit - 0xdc00);
  }
  high_surrogate_ = 0;
  constexpr std::array<char32_t, 4> leads{0, 0xc0, 0xe0, 0xf0};
  unsigned following = unit < 0x80 ? 0 : unit < 0x800 ? 1 : unit < 0x10000 ? 2 : 3;
  text_ += static_cast<char>(leads.at(following) | unit >> (6 * following));
  while (following-- > 0) text_ += static_cast<char>(0x80U | (unit >> (6 * following) & 0x3fU));
}

std::string_view Decoder::decode(std::string_view block) {
  const bool first = encoding_ == Encoding::undecided;
  if (first) decide(block);
  if (encoding_ != Encoding::utf8) {
    text_.clear();
    for (const unsigned char byte : block) {
      if (first_byte_ < 0) {
        first_byte_ = byte;
        continue;
      }
      take_unit(encoding_ == Encoding::utf16_big ? first_byte_ * 256 + byte : byte * 256 + first_byte_);
      first_byte_ = -1;
    }
    block = text_;
  }
  if (first) refuse_binary(block);
  return block;
}

}  // namespace gpupath::import
