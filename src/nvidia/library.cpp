#include "nvidia/library.hpp"

#include <dlfcn.h>

namespace gpupath::nvidia {

Library::Library(const char* soname) : soname_(soname), handle_(dlopen(soname, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Unavailable(dlerror());
}

void* Library::address(const char* symbol) const { return dlsym(handle_, symbol); }

}  // namespace gpupath::nvidia
