#include "trace/preload/cupti_library.hpp"

#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <cstring>

#include "trace/preload/preload.hpp"

namespace gpupath::trace {
namespace {

/// The newest that the driver can run comes first.
void* open_in(const char* folder, int length, const char* within, int newest) {
  for (int version = newest; version >= 12; --version) {
    std::array<char, PATH_MAX> path{};
    std::snprintf(path.data(), path.size(), "%.*s%slibcupti.so.%d", length, folder, within, version);
    if (void* library = dlopen(path.data(), RTLD_LAZY)) return library;
  }
  return nullptr;
}

void* open_under(const char* root, int newest) {
  for (const char* within : {"/lib64/", "/lib/", "/extras/CUPTI/lib64/"}) {
    if (void* library = root == nullptr ? nullptr : open_in(root, PATH_MAX, within, newest)) return library;
  }
  return nullptr;
}

/// Whichever copy is loaded first also serves a package that is imported later, so Python's own comes before the
/// system's.
void* open_cupti(int newest) {
  if (const char* loaded = library_named("/libcupti")) return dlopen(loaded, RTLD_LAZY | RTLD_NOLOAD);
  if (const char* package = library_named("-packages/")) {
    const auto length = static_cast<int>(std::strstr(package, "-packages/") - package);
    for (const char* within : {"-packages/nvidia/cu13/lib/", "-packages/nvidia/cuda_cupti/lib/"}) {
      if (void* library = open_in(package, length, within, newest)) return library;
    }
  }
  if (const char* runtime = library_named("/libcudart.so")) {
    const auto length = static_cast<int>(std::strrchr(runtime, '/') - runtime);
    for (const char* within : {"/", "/../extras/CUPTI/lib64/"}) {
      if (void* library = open_in(runtime, length, within, newest)) return library;
    }
  }
  if (void* library = open_in("", 0, "", newest)) return library;
  const char* home = real_getenv("CUDA_HOME");
  return open_under(home != nullptr ? home : "/usr/local/cuda", newest);
}

}  // namespace

bool load_cupti(nvidia::cupti::Functions& functions) {
  int driver = 0;
  if (auto* ask = reinterpret_cast<int (*)(int*)>(loaded_function("libcuda.so.1", "cuDriverGetVersion"))) ask(&driver);
  void* const library = open_cupti(driver > 0 ? driver / 1000 : 13);
  bool whole = library != nullptr;
  functions.each([&]<class Function>(const char* name, Function& function) {
    if (whole) function = reinterpret_cast<Function>(real_dlsym(library, name));
    whole = whole && function != nullptr;
  });
  dlerror();
  std::uint32_t version = 0;
  return whole && functions.version(&version) == nvidia::cupti::success && version >= nvidia::cupti::oldest_version;
}

}  // namespace gpupath::trace
