#include "judge/losses/teams.hpp"

#include <algorithm>

namespace gpupath::judge {

Teams teams_in(const std::vector<Trace>& traces) {
  Teams teams;
  for (const Trace& trace : traces) {
    for (const RankSeries& series : trace.series)
      teams[{series.communicator, series.operation}].push_back({&trace, &series});
  }
  return teams;
}

std::vector<Times> common_stretches(const Team& team) {
  std::uint64_t widest = 1;
  for (const Member& member : team) widest = std::max(widest, member.series->stretch);
  std::map<std::uint64_t, std::vector<std::pair<std::uint64_t, double>>> stretches;
  for (std::size_t rank = 0; rank < team.size(); ++rank) {
    const RankSeries& series = *team[rank].series;
    for (std::size_t i = 0; i < std::min(series.counts.size(), series.seconds.size()); ++i) {
      auto& ranks = stretches[(series.first_stretch + i) * series.stretch / widest];
      ranks.resize(team.size());
      ranks[rank].first += series.counts[i];
      ranks[rank].second += series.seconds[i];
    }
  }
  std::vector<Times> common;
  for (const auto& [number, ranks] : stretches) {
    const auto differs = [count = ranks[0].first](const auto& own) { return own.first != count || count == 0; };
    if (std::ranges::any_of(ranks, differs)) continue;
    auto& times = common.emplace_back();
    for (const auto& own : ranks) times.push_back(own.second);
  }
  return common;
}

std::vector<Times> common_samples(const Team& team) {
  std::map<std::uint64_t, Times> by_number;
  for (std::size_t rank = 0; rank < team.size(); ++rank) {
    const RankSeries& series = *team[rank].series;
    if (!series.sampled || !series.sampled_seconds) return {};
    for (std::size_t i = 0; i < std::min(series.sampled->size(), series.sampled_seconds->size()); ++i) {
      Times& times = by_number[(*series.sampled)[i]];
      if (times.size() == rank) times.push_back((*series.sampled_seconds)[i]);
    }
  }
  std::vector<Times> common;
  for (auto& [number, times] : by_number) {
    if (times.size() == team.size()) common.push_back(std::move(times));
  }
  return common;
}

double exposed_share_of(const Team& team) {
  std::vector<double> shares;
  for (const Member& member : team) {
    if (member.series->exposed_share) shares.push_back(*member.series->exposed_share);
  }
  if (shares.empty()) return 1;
  std::ranges::sort(shares);
  return shares[shares.size() / 2];
}

}  // namespace gpupath::judge
