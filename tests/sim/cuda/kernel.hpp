#pragma once
// A kernel runs in the simulated driver as a host function, its twin.

#include <cstring>
#include <functional>
#include <vector>

#include "sim/cuda/state.hpp"

namespace gpupath::sim {

/// One block of a running kernel. A cooperative launch runs each of its blocks on a thread of its own. Any other
/// launch runs the twin once, as block 0, to do the work of the whole grid.
struct Launch {
  CUcontext context;
  unsigned block;
  unsigned blocks;
  bool cooperative;
  double clock;  ///< the twin adds the time that it would take

  /// Checks that the kernel may touch this memory, and gives its owner: null for host memory.
  CUcontext touch(const void* memory, std::size_t bytes) const;
};

struct Twin {
  /// Takes a copy of the kernel's one argument.
  std::function<std::function<void(Launch&)>(const void* argument)> bind;
  bool spins;
};
bool add_twin(const char* kernel, Twin twin);

/// Registers a twin: `const bool added = add_twin<Arguments>("name", function, spins);`
template <class Arguments>
bool add_twin(const char* kernel, void (*run)(Launch&, const Arguments&), bool spins = false) {
  const auto bind = [run](const void* argument) -> std::function<void(Launch&)> {
    return [run, arguments = *static_cast<const Arguments*>(argument)](Launch& launch) { run(launch, arguments); };
  };
  return add_twin(kernel, Twin{bind, spins});
}

}  // namespace gpupath::sim
