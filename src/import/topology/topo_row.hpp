#pragma once
// One line of `nvidia-smi topo`. Pastes lose tabs, so it is cut by vocabulary and not by position.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpupath::import {

struct TopoRow {
  std::string_view before;               ///< what precedes the label
  std::vector<std::string_view> labels;  ///< a header's columns, or a row's own name
  std::vector<std::string_view> cells;   ///< "X", "NV18", "SYS", "OK", ...; empty where one cannot be made out
  std::string_view after;                ///< the affinity columns
  bool fused = false;                    ///< no space parts the cells from `after`
};

/// Reads a header or a row whose first label starts at `start`.
TopoRow read_topo_row(std::string_view text, std::size_t start);

/// The number in "GPU3".
std::optional<int> gpu_label_index(std::string_view label);
/// Whether a cell is one of `topo -p2p`.
bool is_status_cell(std::string_view cell);

}  // namespace gpupath::import
