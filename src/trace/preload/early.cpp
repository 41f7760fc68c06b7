// The hooks that can run before anything else in the process: allocators and sanitizers start by mapping memory and
// reading the environment. Until the constructor has run, they use nothing of libc's but system calls.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/preload/preload.hpp"

extern char** environ;

namespace gpupath::trace {
namespace {

std::atomic<MapFunction> next_mmap{nullptr};
std::atomic<decltype(&munmap)> next_munmap{nullptr};

__attribute__((constructor)) void look_mappings_up() {
  next_mmap = reinterpret_cast<MapFunction>(real_dlsym(RTLD_NEXT, "mmap"));
  next_munmap = reinterpret_cast<decltype(&munmap)>(real_dlsym(RTLD_NEXT, "munmap"));
}

void* map(void* near, size_t size, int protection, int flags, int file, off_t offset, const void* caller) {
  const auto next = next_mmap.load();
  if (next == nullptr) {
    return reinterpret_cast<void*>(syscall(SYS_mmap, near, size, long{protection}, long{flags}, long{file}, offset));
  }
  return map_and_tell(next, near, size, protection, flags, file, offset, caller);
}

}  // namespace

char* real_getenv(const char* name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr && *name != '\0'; ++entry) {
    std::size_t same = 0;
    while (name[same] != '\0' && name[same] == (*entry)[same]) ++same;
    if (name[same] == '\0' && (*entry)[same] == '=') return *entry + same + 1;
  }
  return nullptr;
}

}  // namespace gpupath::trace

using namespace gpupath::trace;

GPUPATH_EXPORT char* getenv(const char* name) noexcept {
  const bool may_be_nccls = name[0] == 'N' && name[1] == 'C' && name[2] == 'C';
  return may_be_nccls ? nccl_variable(name, __builtin_return_address(0)) : real_getenv(name);
}

GPUPATH_EXPORT void* mmap(void* near, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  return map(near, size, protection, flags, file, offset, __builtin_return_address(0));
}

GPUPATH_EXPORT void* mmap64(void* near, size_t size, int protection, int flags, int file, off64_t offset) noexcept {
  return map(near, size, protection, flags, file, offset, __builtin_return_address(0));
}

GPUPATH_EXPORT int munmap(void* address, size_t size) noexcept {
  const auto next = next_munmap.load();
  if (next == nullptr) return static_cast<int>(syscall(SYS_munmap, address, size));
  // First, since another thread may then get the address.
  tell_unmapping(address, size);
  return next(address, size);
}
