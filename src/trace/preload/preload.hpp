#pragma once
// What the parts of the preloaded library share. Nothing here may throw, print, or need the C++ runtime.

#include <sys/types.h>

#include <cerrno>
#include <cstddef>

#include "trace/record.hpp"

#define GPUPATH_EXPORT extern "C" __attribute__((visibility("default")))

namespace gpupath::trace {

/// The loader's dlsym and the environment's own value, without this library's hooks.
void* real_dlsym(void* handle, const char* name);
char* real_getenv(const char* name);
/// A function of a library that the program has loaded; else null.
void* loaded_function(const char* soname, const char* name);
/// The name under which the library that holds an address was loaded; else null.
const char* library_at(const void* address);
/// The name of the first loaded library that has this in it; else null.
const char* library_named(const char* part);
/// The loaded part of a library that holds an address; else an empty one.
struct Segment {
  std::uintptr_t start, end;
};
Segment segment_at(const void* address);
/// The function of cuFile or CUPTI that code at `caller` would have reached without us. Null only if the process has
/// none.
void* unwrapped_function(const char* name, const void* caller);

/// Our wrapper for one of cuFile's functions; null for any other name.
void* cufile_wrapper(const char* name);
/// The functions of CUPTI that have a wrapper.
#define GPUPATH_CUPTI_FUNCTIONS(EACH)          \
  EACH(cuptiSubscribe)                         \
  EACH(cuptiSubscribe_v2)                      \
  EACH(cuptiActivityRegisterCallbacks)         \
  EACH(cuptiActivityRegisterTimestampCallback) \
  EACH(cuptiActivityEnable)                    \
  EACH(cuptiFinalize)
void* cupti_wrapper(const char* name);
/// As a process starts: leaves CUPTI to a tool such as Nsight, if this is one or was started by one.
void make_way_for_tools();

// What the hooks of early.cpp pass on, once the process has started.
char* nccl_variable(const char* name, const void* caller);
using MapFunction = void* (*)(void*, std::size_t, int, int, int, off_t);
void* map_and_tell(MapFunction map, void* near, std::size_t size, int protection, int flags, int descriptor,
                   off_t offset, const void* caller);
void tell_unmapping(void* address, std::size_t size);

/// Makes a new file in the trace's folder. Negative if it cannot.
int make_trace_file(const char* prefix);
/// This process's record, made on first use. Where its file cannot be made, it is only memory.
TraceRecord& record();
/// Notes the libraries and the variables that the process has now.
void note_surroundings();

/// The program must see the errno of its own call.
struct KeepErrno {
  int saved = errno;
  ~KeepErrno() { errno = saved; }
};

}  // namespace gpupath::trace
