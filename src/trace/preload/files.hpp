#pragma once
// What the wrappers of cuFile share with those of libc's reads.

#include <cstdint>

#include "trace/events.hpp"

namespace gpupath::trace {

/// Whether this thread is inside one of cuFile's functions.
bool is_in_cufile();

/// A descriptor now stands behind one of cuFile's handles. `function` is any of that cuFile's, whose own reads are
/// left out from now on.
void name_cufile(const void* handle, int descriptor, const void* function);
/// A read through such a handle has just ended.
void tell_cufile_read(const void* handle, Nanos start, std::int64_t bytes, const void* caller);

}  // namespace gpupath::trace
