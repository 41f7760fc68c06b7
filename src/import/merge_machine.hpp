#pragma once

#include <map>

#include "import/piece.hpp"

namespace gpupath::import {

/// Fills in what `whole` lacks of the machine from a piece, whose GPUs have these `indices` there, and notes
/// disagreements.
void merge_machine(Piece& whole, const Piece& piece, const std::map<int, int>& indices);

/// Takes `other` unless `fact` is known, or `other` says no more of why it is not.
template <class T>
void fill(Fact<T>& fact, const Fact<T>& other) {
  if (!fact.known() && (other.known() || !other.unknown().detail.empty())) fact = other;
}

template <class T>
void fill(std::optional<T>& value, const std::optional<T>& other) {
  if (!value) value = other;
}

}  // namespace gpupath::import
