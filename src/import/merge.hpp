#pragma once

#include "import/piece.hpp"

namespace gpupath::import {

/// Joins pieces that describe one machine, and notes where they disagree.
Report merge(std::vector<Piece> pieces);

}  // namespace gpupath::import
