#include "trace/ledger/collectives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "trace/ledger/sites.hpp"

namespace gpupath::trace {
namespace {

constexpr double rate_steps_in_a_doubling = 16;

/// The rate that one in `one_in` reached.
double quick_rate(const std::map<int, std::uint64_t>& by_rate, std::uint64_t count, std::uint64_t one_in) {
  std::uint64_t faster = 0;
  for (auto step = by_rate.rbegin(); step != by_rate.rend(); ++step) {
    faster += step->second;
    if (one_in * faster >= count) return std::exp2(step->first / rate_steps_in_a_doubling);
  }
  return 0;
}

/// The least lots are kept. By the golden ratio their numbers spread evenly, over the run and over each step's parts.
std::uint32_t lot_of(std::uint32_t sequence) { return sequence * 0x9e3779b9U; }

}  // namespace

bool Collectives::add(const CollectiveRan& ran) {
  constexpr std::size_t most_rows = 64;
  constexpr std::uint64_t most_stretches = 32;
  constexpr std::size_t most_samples = 256;
  if (ran.operation >= nccl_functions.size() || ran.length <= 0) return true;
  const auto operation = static_cast<Operation>(ran.operation);
  const std::tuple key{ran.communicator, operation, ran.rank};
  if (rows_.size() == most_rows && !rows_.contains(key)) return false;
  Row& row = rows_[key];
  row.ranks = ran.ranks;
  row.nodes = ran.nodes;

  Sizes& sizes = row.sizes[static_cast<int>(std::bit_width(ran.bytes)) / 2];
  ++sizes.sums.count;
  sizes.sums.bytes += ran.bytes;
  sizes.sums.seconds += seconds_in(ran.length);
  const double rate = static_cast<double>(std::max<std::uint64_t>(ran.bytes, 1)) / seconds_in(ran.length);
  ++sizes.by_rate[static_cast<int>(std::lround(rate_steps_in_a_doubling * std::log2(rate)))];

  // Sends have no sequence, and the first collective waits for the ranks to start.
  if (operation == Operation::sendrecv || ran.sequence == 0) return true;
  if (ends_together(operation)) row.samples.try_emplace(lot_of(ran.sequence), ran.sequence, ran.length);
  if (row.samples.size() > most_samples) row.samples.erase(std::prev(row.samples.end()));
  auto& [count, time] = row.stretches[ran.sequence / row.stretch];
  ++count;
  time += ran.length;
  while (row.stretches.rbegin()->first - row.stretches.begin()->first >= most_stretches) {
    row.stretch *= 2;
    for (const auto& [number, sums] : std::exchange(row.stretches, {})) {
      row.stretches[number / 2].first += sums.first;
      row.stretches[number / 2].second += sums.second;
    }
  }
  return true;
}

std::vector<RankSeries> Collectives::rows() const {
  std::vector<RankSeries> all;
  for (const auto& [key, row] : rows_) {
    const auto& [communicator, operation, rank] = key;
    RankSeries& series = all.emplace_back(RankSeries{.communicator = fmt::format("{:#x}", communicator),
                                                     .operation = operation,
                                                     .rank = rank,
                                                     .ranks = row.ranks,
                                                     .nodes = row.nodes,
                                                     .stretch = row.stretch});
    const int one_in = ends_together(operation) ? std::max(row.ranks, 4) : 4;
    for (const auto& [size, sizes] : row.sizes) {
      series.sizes.push_back(sizes.sums);
      series.sizes.back().quick_bytes_per_second = quick_rate(sizes.by_rate, sizes.sums.count, one_in);
    }
    if (!row.stretches.empty()) series.first_stretch = row.stretches.begin()->first;
    for (const auto& [number, sums] : row.stretches) {
      series.counts.resize(number - series.first_stretch);
      series.seconds.resize(number - series.first_stretch);
      series.counts.push_back(sums.first);
      series.seconds.push_back(seconds_in(sums.second));
    }
    if (row.samples.empty()) continue;
    series.sampled.emplace();
    series.sampled_seconds.emplace();
    for (const auto& [lot, sample] : row.samples) {
      series.sampled->push_back(sample.first);
      series.sampled_seconds->push_back(seconds_in(sample.second));
    }
  }
  return all;
}

}  // namespace gpupath::trace
