#pragma once

#include <map>

#include "import/piece.hpp"

namespace gpupath::import {

/// For each of a piece's GPUs, its index in `machine`, or a new one. A GPU that cannot be placed has no entry.
/// GPUs are joined by UUID or PCI address where both sides have one, and otherwise by position, which `capture` notes.
std::map<int, int> join_gpus(const Machine& machine, const Piece& piece, Capture& capture);

/// Whether two tools' names for a GPU cannot mean the same model.
bool names_differ(const std::string& one, const std::string& other);

}  // namespace gpupath::import
