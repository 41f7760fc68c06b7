#pragma once
// Inputs whose sum is known. They are small whole numbers, so that every order of adding is exact even in bf16, and a
// result is compared bit for bit. They vary with the place, the rank and the seed, and no sum is zero.

#include "collective/element.hpp"

namespace gpupath::collective {

/// One rank's buffers, and what they should hold.
struct Pattern {
  char* input;
  char* output;
  std::uint64_t elements;
  Type type;
  std::uint32_t rank;
  std::uint32_t ranks;
  std::uint32_t seed;
};

struct Damage {
  unsigned long long wrong = 0;
  unsigned long long first = ~0ULL;  ///< the lowest wrong element
};

/// The argument of the kernel that checks.
struct Inspection {
  Pattern pattern;
  Damage* total;
};

/// bf16 counts exactly to 256, so no more ranks than this add to any one element. They take turns.
inline constexpr std::uint32_t most_terms = 31;

GPUPATH_ON_BOTH std::uint64_t scramble(std::uint64_t element, std::uint32_t seed) {
  std::uint64_t bits = (element + (std::uint64_t{seed} << 48) + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
  return bits ^ bits >> 32;
}

GPUPATH_ON_BOTH std::uint32_t term(std::uint64_t bits, std::uint32_t turn) { return 1 + (bits >> 2 * turn & 7); }

/// Writes the rank's share of an element, and poisons the output.
GPUPATH_ON_BOTH void fill_element(const Pattern& pattern, std::uint64_t element) {
  const std::uint32_t turn = (static_cast<std::uint32_t>(element) % pattern.ranks + pattern.rank) % pattern.ranks;
  const std::uint32_t value = turn < most_terms ? term(scramble(element, pattern.seed), turn) : 0;
  const std::uint64_t offset = element * bytes_in(pattern.type);
  store_element(pattern.type, pattern.input + offset, to_bits(pattern.type, static_cast<float>(value)));
  store_element(pattern.type, pattern.output + offset, ~0U);
}

GPUPATH_ON_BOTH void check_element(const Pattern& pattern, std::uint64_t element, Damage& damage) {
  const std::uint64_t bits = scramble(element, pattern.seed);
  std::uint32_t sum = 0;
  for (std::uint32_t turn = 0; turn < pattern.ranks && turn < most_terms; ++turn) sum += term(bits, turn);
  const std::uint32_t found = load_element(pattern.type, pattern.output + element * bytes_in(pattern.type));
  if (found == to_bits(pattern.type, static_cast<float>(sum))) return;
  ++damage.wrong;
  if (element < damage.first) damage.first = element;
}

inline void fill_on_host(const Pattern& pattern) {
  for (std::uint64_t element = 0; element < pattern.elements; ++element) fill_element(pattern, element);
}

inline Damage check_on_host(const Pattern& pattern) {
  Damage damage;
  for (std::uint64_t element = 0; element < pattern.elements; ++element) check_element(pattern, element, damage);
  return damage;
}

}  // namespace gpupath::collective
