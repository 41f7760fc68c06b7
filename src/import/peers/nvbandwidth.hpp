#pragma once
// What nvbandwidth's text and JSON have in common.

#include "import/peers/matrix.hpp"
#include "import/piece.hpp"

namespace gpupath::import::nvbandwidth {

/// Takes "NVIDIA H100 (00000000:1b:00)".
void add_device(Piece& piece, int index, std::string_view description);
/// `title` is the line above the matrix.
void add_matrix(Piece& piece, const std::string& test, std::string_view title, const std::vector<MatrixCell>& cells);
/// Takes an error message, which may be that of a failed data check.
void add_error(Piece& piece, const std::string& test, std::string_view message);

}  // namespace gpupath::import::nvbandwidth
