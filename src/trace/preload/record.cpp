#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "trace/preload/events.hpp"
#include "trace/preload/preload.hpp"

namespace gpupath::trace {
namespace {

using PathBuffer = std::array<char, PATH_MAX>;

/// Kept from the start, since a program may clear its environment.
PathBuffer folder{};
std::atomic<TraceRecord*> current{nullptr};
TraceRecord unsaved{};

bool in_folder(PathBuffer& path, const char* name, const char* suffix) {
  const int length = std::snprintf(path.data(), path.size(), "%s/%s%s", folder.data(), name, suffix);
  return folder[0] != '\0' && length < static_cast<int>(path.size());
}

TraceRecord* map_new_record() {
  const int file = make_trace_file(trace_record_prefix);
  if (file < 0) return &unsaved;
  // Writing takes the disk space now; a store into a hole of a full disk would raise SIGBUS.
  const TraceRecord empty{};
  void* memory = write(file, &empty, sizeof empty) == sizeof empty
                     ? mmap(nullptr, sizeof empty, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  return memory == MAP_FAILED ? &unsaved : static_cast<TraceRecord*>(memory);
}

bool has_loaded(const char* part_of_name) { return library_named(part_of_name) != nullptr; }

__attribute__((constructor)) void begin() {
  const KeepErrno keep;
  const char* named = real_getenv(trace_folder_variable);
  if (named == nullptr) return;
  std::snprintf(folder.data(), folder.size(), "%s", named);
  PathBuffer path;
  if (!in_folder(path, trace_sign_of_life, "")) return;
  if (const int file = open(path.data(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600); file >= 0) close(file);
  if (in_folder(path, trace_channel, "")) attach(path.data());
  make_way_for_tools();
}

/// A process that never called cuFile leaves a record only if it might have.
__attribute__((destructor)) void end() {
  if (has_loaded("/libcuda.so") || has_loaded("kvikio")) note_surroundings();
}

}  // namespace

int make_trace_file(const char* prefix) {
  PathBuffer path;
  return in_folder(path, prefix, "XXXXXX") ? mkostemp(path.data(), O_CLOEXEC) : -1;
}

TraceRecord& record() {
  const pid_t self = getpid();
  TraceRecord* known = current;
  if (known != nullptr && known->pid == self) return *known;
  TraceRecord* fresh = map_new_record();
  fresh->pid = self;
  std::snprintf(fresh->program.data(), fresh->program.size(), "%s", program_invocation_short_name);
  return current.compare_exchange_strong(known, fresh) ? *fresh : *known;
}

void note_surroundings() {
  TraceRecord& ours = record();
  ours.uses_cuda = has_loaded("/libcuda.so");
  ours.uses_kvikio = has_loaded("kvikio");
  for (std::size_t i = 0; i < traced_variables.size(); ++i) {
    const char* value = real_getenv(traced_variables[i]);
    std::snprintf(ours.variables[i].data(), ours.variables[i].size(), "%s", value == nullptr ? "" : value);
  }
}

}  // namespace gpupath::trace
