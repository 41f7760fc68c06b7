#include "trace/ledger/sites.hpp"

#include <algorithm>

namespace gpupath::trace {

void Tally::add(const std::string& place, double weight) {
  constexpr std::size_t most_places = 64;
  if (place.empty() || !(weight > 0)) return;
  if (weights_.size() == most_places && !weights_.contains(place))
    weights_.erase(std::ranges::min_element(weights_, {}, &decltype(weights_)::value_type::second));
  weights_[place] += weight;
  total_ += weight;
}

Sites Tally::top() const {
  constexpr std::size_t shown = 3;
  Sites sites;
  for (const auto& [place, weight] : weights_) sites.push_back({place, weight / total_});
  std::ranges::stable_sort(sites, std::greater{}, &Site::share);
  sites.resize(std::min(sites.size(), shown));
  return sites;
}

}  // namespace gpupath::trace
