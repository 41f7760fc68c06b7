// KvikIO and others find cuFile's functions with dlsym, which preloading alone does not reach, so dlsym is hooked too.
#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <cstring>

#include "trace/preload/preload.hpp"

namespace gpupath::trace {
namespace {

using Dlsym = void* (*)(void*, const char*);

Dlsym loaders_dlsym() {
  static std::atomic<Dlsym> found{nullptr};
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (found == nullptr) found = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", version));
  }
  return found;
}

/// A sanitizer looks its functions up before it can serve strcmp, or run the code that it checks.
void* wrapper_for(const char* name) {
  if (name[0] != 'c' || name[1] != 'u') return nullptr;
  return name[2] == 'F' ? cufile_wrapper(name) : name[2] == 'p' ? cupti_wrapper(name) : nullptr;
}

Segment segment_of(const dl_phdr_info& library, const void* address) {
  for (int i = 0; i < library.dlpi_phnum; ++i) {
    const auto& part = library.dlpi_phdr[i];
    const std::uintptr_t start = library.dlpi_addr + part.p_vaddr;
    if (part.p_type == PT_LOAD && reinterpret_cast<std::uintptr_t>(address) - start < part.p_memsz)
      return {start, start + part.p_memsz};
  }
  return {};
}

/// Goes through the loaded objects until `accepts` one, and gives its name. The program's own is empty.
template <class Test>
const char* find_library(const Test& accepts) {
  struct Search {
    const Test& accepts;
    const char* name = nullptr;
  } search{accepts};
  const auto visit = [](dl_phdr_info* library, std::size_t, void* state) {
    auto& own = *static_cast<Search*>(state);
    if (own.accepts(*library)) own.name = library->dlpi_name;
    return static_cast<int>(own.name != nullptr);
  };
  dl_iterate_phdr(visit, &search);
  return search.name;
}

/// The function as a library or those that it needs define it, unless that is our own.
void* defined_for(const char* library, const char* name) {
  void* const found = loaded_function(library, name);
  return found == wrapper_for(name) ? nullptr : found;
}

/// As the loader binds a name: first among the libraries that all share, then among the caller's own.
void* bound_for(const void* caller, const char* name) {
  void* const shared = real_dlsym(RTLD_NEXT, name);
  dlerror();
  return shared != nullptr ? shared : defined_for(library_at(caller), name);
}

/// The hook jumps here, so the return address is the program's.
void* dlsym_for_wrapped(void* handle, const char* name) {
  const void* const caller = __builtin_return_address(0);
  void* const wrapper = wrapper_for(name);
  void* const reached = unwrapped_function(name, caller);
  void* const own = handle == RTLD_DEFAULT ? bound_for(caller, name) : nullptr;
  void* found = real_dlsym(handle, name);
  // Without the library, the program must not find our wrapper and take it for the real one.
  if (found == wrapper) found = own != nullptr ? own : real_dlsym(RTLD_NEXT, name);
  // A process can hold several copies of cuFile, and the wrapper must lead to the one that was asked for.
  return found != nullptr && found == reached ? wrapper : found;
}

}  // namespace

void* real_dlsym(void* handle, const char* name) {
  void* volatile found = loaders_dlsym()(handle, name);  // not a tail call, since RTLD_NEXT must count from here
  return found;
}

void* loaded_function(const char* soname, const char* name) {
  // The handle is never closed, so that the library is still there at exit.
  void* library = soname == nullptr ? nullptr : dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
  void* function = library == nullptr ? nullptr : real_dlsym(library, name);
  dlerror();
  return function;
}

const char* library_at(const void* address) {
  return find_library([&](const dl_phdr_info& library) { return segment_of(library, address).end != 0; });
}

const char* library_named(const char* part) {
  return find_library([&](const dl_phdr_info& library) { return std::strstr(library.dlpi_name, part) != nullptr; });
}

Segment segment_at(const void* address) {
  Segment found{};
  find_library([&](const dl_phdr_info& library) { return (found = segment_of(library, address)).end != 0; });
  return found;
}

void* unwrapped_function(const char* name, const void* caller) {
  void* found = bound_for(caller, name);
  // A tail call hides the caller, as does a pointer from dlsym that is called elsewhere.
  if (found == nullptr) found = defined_for("libcufile.so.0", name);
  // No library may be opened during dl_iterate_phdr, so each is fetched by its number.
  for (int number = 0; found == nullptr; ++number) {
    int passed = 0;
    const char* library = find_library([&](const dl_phdr_info&) { return passed++ == number; });
    if (library == nullptr) return nullptr;
    found = defined_for(library, name);
  }
  loaded_function(library_at(found), name);  // keeps it loaded
  return found;
}

}  // namespace gpupath::trace

extern "C" __attribute__((used)) void* gpupath_choose_dlsym(void* handle, const char* name) {
  using namespace gpupath::trace;
  const bool ours = handle != RTLD_NEXT && name != nullptr && wrapper_for(name) != nullptr;
  return reinterpret_cast<void*>(ours ? dlsym_for_wrapped : loaders_dlsym());
}

// dlsym tells its caller by the return address, so the hook must jump to it, with the stack as it came.
#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  endbr64
  push %rdi
  push %rsi
  sub $8, %rsp
  call gpupath_choose_dlsym
  add $8, %rsp
  pop %rsi
  pop %rdi
  jmp *%rax
  .size dlsym, . - dlsym
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .balign 4
  .globl dlsym
  .type dlsym, %function
dlsym:
  hint #34
  stp x0, x1, [sp, #-32]!
  str x30, [sp, #16]
  bl gpupath_choose_dlsym
  mov x16, x0
  ldr x30, [sp, #16]
  ldp x0, x1, [sp], #32
  br x16
  .size dlsym, . - dlsym
  .popsection
)");
#endif
