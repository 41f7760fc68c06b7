#pragma once
// A comparison's tables, for any format. The first row holds the titles.

#include <vector>

#include "model/fleet.hpp"
#include "render/terminal.hpp"

namespace gpupath::render {

/// Whether a figure is one of the few that an overview needs.
bool is_main_figure(const FleetFigure& figure);
/// The figures that moved most, and the settings that changed.
std::vector<Row> change_rows(const BeforeAndAfter& change, std::size_t most_figures);

}  // namespace gpupath::render
