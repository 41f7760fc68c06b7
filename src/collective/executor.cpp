#include "collective/executor.hpp"

#include <fmt/core.h>

namespace gpupath::collective {

Stalled::Stalled(int rank) : std::runtime_error(fmt::format("rank {} waited for data that never arrived", rank)) {}

std::optional<std::string> describe(const Damage& damage, const Pattern& pattern) {
  if (damage.wrong == 0) return std::nullopt;
  return fmt::format("{} of {} elements are wrong on rank {}, from element {} on", damage.wrong, pattern.elements,
                     pattern.rank, damage.first);
}

}  // namespace gpupath::collective
