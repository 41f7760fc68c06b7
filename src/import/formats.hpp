#pragma once
// The readers of each foreign format.

#include "import/piece.hpp"

namespace gpupath::import {

/// None if the text turns out to be something else.
inline std::optional<Piece> read_json(Format /*format*/, std::string_view /*text*/) { return std::nullopt; }

}  // namespace gpupath::import
