#pragma once
// A traced program's losses, in the words that the text and the page share.

#include <string>
#include <vector>

#include "model/report.hpp"

namespace gpupath::render {

struct LossRow {
  const Loss* loss;
  std::string lost, spent, what, rate, expected, site, fix;
};

/// The largest few, and none that took next to no time.
std::vector<LossRow> loss_rows(const Report& report, std::size_t most);
/// "12.3 s traced, after a delay of 60 s; the command runs on"
std::string traced_words(const Report& report);

}  // namespace gpupath::render
