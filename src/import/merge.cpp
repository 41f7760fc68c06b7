#include "import/merge.hpp"

namespace gpupath::import {

Report merge(std::vector<Piece> pieces) {
  if (pieces.size() != 1) throw Failure(Exit::usage, "give one report");
  return std::move(pieces.front().report);
}

}  // namespace gpupath::import
