#pragma once
// NCCL's collectives, by nccl-tests' names and conventions.

#include <algorithm>

#include "base/fields.hpp"

namespace gpupath {

enum class Operation { all_reduce, all_gather, reduce_scatter, alltoall, broadcast, reduce, sendrecv };
constexpr auto names(Operation) {
  return name_list("all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "reduce", "sendrecv");
}

/// As prose has it.
constexpr std::string_view words_for(Operation operation) {
  return name_list("all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast", "reduce", "send-receive")
      .at(static_cast<std::size_t>(operation));
}

/// Whether its size is that of a whole buffer, of which each rank has one share.
constexpr bool is_shared_out(Operation operation) {
  return operation == Operation::all_gather || operation == Operation::reduce_scatter ||
         operation == Operation::alltoall;
}

/// In the others, the root or a sender can leave early.
constexpr bool ends_together(Operation operation) {
  return operation == Operation::all_reduce || is_shared_out(operation);
}

/// Bus bandwidth over algorithm bandwidth, which is also how many buffers pass a rank's link.
constexpr double bus_factor_of(Operation operation, int ranks) {
  const double others = 1 - 1.0 / std::max(ranks, 1);
  return operation == Operation::all_reduce ? 2 * others : is_shared_out(operation) ? others : 1;
}

}  // namespace gpupath
