#pragma once

#include "model/machine.hpp"

namespace gpupath::host {

/// The cores that the calling thread, and so any that it starts, may run on; or fewer, if a quota says so.
unsigned usable_cores();
/// The cores that the process may run on, wherever the calling thread is bound.
unsigned process_cores();

/// Moves the calling thread to a node's cores, staying within the process's where some of those are on that node.
void bind_thread(const NumaNode& node);

}  // namespace gpupath::host
