#pragma once

#include "import/piece.hpp"

namespace gpupath::import {

Storage& storage_of(Piece& piece);
CuFileState& cufile_of(Piece& piece);

/// Takes one of cuFile's settings, by its dotted name in cufile.json or gdscheck, or by a variable's name.
void add_cufile_setting(Piece& piece, const std::string& name, const std::string& value);

/// The number after " name=" in a row of counters; 0 if there is none.
std::uint64_t counter(std::string_view row, std::string_view name);

}  // namespace gpupath::import
