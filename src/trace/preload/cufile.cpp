// Wrappers around cuFile's functions. Each passes its arguments, result and errno through unchanged.
#include <cufile.h>

#include <cstring>
#include <span>
#include <utility>

#include "trace/preload/counters.hpp"
#include "trace/preload/events.hpp"
#include "trace/preload/files.hpp"
#include "trace/preload/preload.hpp"

// cufile.h maps this name to its second version, and both are wrapped.
#undef cuFileDriverClose

// Headers before 1.19 lack it, and only its address is passed on.
struct CUfileIOVec;

namespace gpupath::trace {
namespace {

/// cuFile may call its own functions, which preloading brings here too.
GPUPATH_PER_THREAD int depth = 0;
/// The function of the call that is under way, which tells the copy of cuFile that is in use.
thread_local void* called = nullptr;

/// Looking a function up takes microseconds, so each thread remembers it for the last few places that called.
class Targets {
 public:
  void* for_caller(const char* name, const void* caller) {
    for (const auto& [known, function] : entries_) {
      if (known == caller && function != nullptr) return function;
    }
    const KeepErrno keep;
    void* const function = unwrapped_function(name, caller);
    entries_[next_++ % entries_.size()] = {caller, function};
    return function;
  }

 private:
  std::array<std::pair<const void*, void*>, 4> entries_{};
  unsigned next_ = 0;
};

/// Calls cuFile's function. `after` gets its result, unless cuFile itself made the call.
/// It is always inlined, so that the return address is that of the wrapper.
template <auto Wrapper, class... Arguments>
[[gnu::always_inline]] inline auto pass_on(const char* name, const auto& after, Arguments... arguments) {
  using Result = decltype(Wrapper(arguments...));
  thread_local Targets targets;
  void* const target = targets.for_caller(name, __builtin_return_address(0));
  const auto real = reinterpret_cast<decltype(Wrapper)>(target);
  // Only a weak reference can get here with no cuFile at all.
  if constexpr (std::is_void_v<Result>) {
    if (real != nullptr) real(arguments...);
  } else if (real == nullptr) {
    if constexpr (std::is_integral_v<Result>) {
      return Result{-CU_FILE_DRIVER_NOT_INITIALIZED};
    } else {
      return Result{CU_FILE_DRIVER_NOT_INITIALIZED, CUDA_SUCCESS};
    }
  } else {
    ++depth;
    const Result result = real(arguments...);
    const KeepErrno keep;
    called = target;
    if (depth == 1) after(result);
    --depth;
    return result;
  }
}

void look_first() {
  const KeepErrno keep;
  if (depth == 0) look_at_counters();
}

void count(TraceRecord::Side& side, ssize_t moved) {
  if (moved != 0) ++std::atomic_ref(moved > 0 ? side.calls : side.failed_calls);
  glance_at_counters();
}

auto after_read(CUfileHandle_t handle, const void* caller) {
  return [=, start = now()](ssize_t moved) {
    tell_cufile_read(handle, start, moved, caller);
    count(record().reads, moved);
  };
}

/// The result comes later, in memory that the program may have freed by the time that we could look.
void count_in_stream(TraceRecord::Side& side, CUfileError_t status) {
  std::atomic_ref(record().uses_streams) = true;
  ++std::atomic_ref(status.err == CU_FILE_SUCCESS ? side.calls : side.failed_calls);
}

bool has_failed(const CUfileIOEvents_t& event) {
  return event.status == CUFILE_FAILED || event.status == CUFILE_INVALID ||
         (event.status == CUFILE_COMPLETE && static_cast<ssize_t>(event.ret) < 0);
}

void after_open(CUfileError_t status) {
  if (status.err == CU_FILE_SUCCESS) return start_counting(called);
  note_surroundings();
  record().open_error = status.err;
}

void after_register(CUfileError_t status) {
  if (status.err == CU_FILE_SUCCESS) return start_counting(called);
  note_surroundings();
  record().register_error = status.err;
}

void after_close(CUfileError_t /*status*/) { counting_may_have_ended(); }

}  // namespace
}  // namespace gpupath::trace

using namespace gpupath::trace;

GPUPATH_EXPORT CUfileError_t cuFileDriverOpen() { return pass_on<cuFileDriverOpen>(__func__, after_open); }

GPUPATH_EXPORT CUfileError_t cuFileDriverClose() {
  look_first();
  return pass_on<cuFileDriverClose>(__func__, after_close);
}

GPUPATH_EXPORT CUfileError_t cuFileDriverClose_v2() {
  look_first();
  return pass_on<cuFileDriverClose_v2>(__func__, after_close);
}

GPUPATH_EXPORT CUfileError_t cuFileHandleRegister(CUfileHandle_t* handle, CUfileDescr_t* description) {
  const auto after = [=](CUfileError_t status) {
    after_register(status);
    if (status.err == CU_FILE_SUCCESS) name_cufile(*handle, description->handle.fd, called);
  };
  return pass_on<cuFileHandleRegister>(__func__, after, handle, description);
}

GPUPATH_EXPORT void cuFileHandleDeregister(CUfileHandle_t handle) {
  look_first();
  pass_on<cuFileHandleDeregister>(__func__, nullptr, handle);
}

GPUPATH_EXPORT ssize_t cuFileRead(CUfileHandle_t handle, void* base, size_t size, off_t offset, off_t within) {
  const auto after = after_read(handle, __builtin_return_address(0));
  return pass_on<cuFileRead>(__func__, after, handle, base, size, offset, within);
}

GPUPATH_EXPORT ssize_t cuFileWrite(CUfileHandle_t handle, const void* base, size_t size, off_t offset, off_t within) {
  const auto after = [](ssize_t moved) { count(record().writes, moved); };
  return pass_on<cuFileWrite>(__func__, after, handle, base, size, offset, within);
}

GPUPATH_EXPORT ssize_t cuFileReadv(CUfileHandle_t handle, const CUfileIOVec* parts, size_t part_count, off_t offset,
                                   unsigned flags) {
  const auto after = after_read(handle, __builtin_return_address(0));
  return pass_on<cuFileReadv>(__func__, after, handle, parts, part_count, offset, flags);
}

GPUPATH_EXPORT ssize_t cuFileWritev(CUfileHandle_t handle, const CUfileIOVec* parts, size_t part_count, off_t offset,
                                    unsigned flags) {
  const auto after = [](ssize_t moved) { count(record().writes, moved); };
  return pass_on<cuFileWritev>(__func__, after, handle, parts, part_count, offset, flags);
}

GPUPATH_EXPORT CUfileError_t cuFileReadAsync(CUfileHandle_t handle, void* base, size_t* size, off_t* offset,
                                             off_t* within, ssize_t* moved, CUstream stream) {
  const auto after = [](CUfileError_t status) { count_in_stream(record().reads, status); };
  return pass_on<cuFileReadAsync>(__func__, after, handle, base, size, offset, within, moved, stream);
}

GPUPATH_EXPORT CUfileError_t cuFileWriteAsync(CUfileHandle_t handle, void* base, size_t* size, off_t* offset,
                                              off_t* within, ssize_t* moved, CUstream stream) {
  const auto after = [](CUfileError_t status) { count_in_stream(record().writes, status); };
  return pass_on<cuFileWriteAsync>(__func__, after, handle, base, size, offset, within, moved, stream);
}

GPUPATH_EXPORT CUfileError_t cuFileBatchIOSubmit(CUfileBatchHandle_t batch, unsigned size, CUfileIOParams_t* requests,
                                                 unsigned flags) {
  const auto after = [=](CUfileError_t status) {
    TraceRecord& ours = record();
    // The arguments of a refused call may be anything, so they are not read.
    if (status.err != CU_FILE_SUCCESS) return void(++std::atomic_ref(ours.batch_errors));
    for (const auto& request : std::span(requests, size))
      ++std::atomic_ref(request.opcode == CUFILE_WRITE ? ours.writes.calls : ours.reads.calls);
  };
  return pass_on<cuFileBatchIOSubmit>(__func__, after, batch, size, requests, flags);
}

GPUPATH_EXPORT CUfileError_t cuFileBatchIOGetStatus(CUfileBatchHandle_t batch, unsigned least, unsigned* size,
                                                    CUfileIOEvents_t* events, timespec* timeout) {
  const auto after = [=](CUfileError_t status) {
    if (status.err != CU_FILE_SUCCESS) return;
    for (const auto& event : std::span(events, *size)) {
      if (has_failed(event)) ++std::atomic_ref(record().batch_errors);
    }
    glance_at_counters();
  };
  return pass_on<cuFileBatchIOGetStatus>(__func__, after, batch, least, size, events, timeout);
}

bool gpupath::trace::is_in_cufile() { return depth > 0; }

void* gpupath::trace::cufile_wrapper(const char* name) {
#define GPUPATH_WRAPS(function) \
  if (std::strcmp(name, #function) == 0) return reinterpret_cast<void*>(function)
  GPUPATH_WRAPS(cuFileDriverOpen);
  GPUPATH_WRAPS(cuFileDriverClose);
  GPUPATH_WRAPS(cuFileDriverClose_v2);
  GPUPATH_WRAPS(cuFileHandleRegister);
  GPUPATH_WRAPS(cuFileHandleDeregister);
  GPUPATH_WRAPS(cuFileRead);
  GPUPATH_WRAPS(cuFileWrite);
  GPUPATH_WRAPS(cuFileReadv);
  GPUPATH_WRAPS(cuFileWritev);
  GPUPATH_WRAPS(cuFileReadAsync);
  GPUPATH_WRAPS(cuFileWriteAsync);
  GPUPATH_WRAPS(cuFileBatchIOSubmit);
  GPUPATH_WRAPS(cuFileBatchIOGetStatus);
#undef GPUPATH_WRAPS
  return nullptr;
}
