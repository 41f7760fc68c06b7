#pragma once
// Latency and bandwidth measurements laid out by endpoint, for any format.

#include <map>
#include <string>
#include <vector>

#include "model/report.hpp"

namespace gpupath::render {

struct Matrix {
  struct Cell {
    const Measurement* measurement = nullptr;
    std::string value;  ///< a figure, or "unsupported", "corrupt", "timeout", ...; empty where there is nothing to say
    std::string link;
    bool bad = false;
  };

  Kind kind;
  std::string title;
  std::string unit;
  std::vector<std::string> labels;  ///< of the rows (sources) and the columns (destinations)
  std::vector<std::vector<Cell>> rows;
};

/// One for each method, size and direction that the report holds.
std::vector<Matrix> matrices(const Report& report);

}  // namespace gpupath::render
