#pragma once
// Nothing says in advance how fast a drive is, so one that a traced program waited for is timed afterwards.

#include "base/os/worker.hpp"
#include "model/trace.hpp"

namespace gpupath::trace {

/// Reads a little of the slowest files again, past the page cache and with many threads.
void time_drives(Trace& trace, os::Worker& worker);

os::Job drive_job();

}  // namespace gpupath::trace
