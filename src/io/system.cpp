#include "io/system.hpp"

#include <fmt/core.h>

#include <system_error>

#include "gpupath/file.hpp"

namespace gpupath::io {

void fail(std::string_view action, std::string_view path, int code) {
  const char* hint = code == EFAULT ? " (the buffer is not memory that this process can use; after fork, GPU memory "
                                      "is not)"
                                    : "";
  throw Error(code, fmt::format("cannot {} {}: {}{}", action, path, std::generic_category().message(code), hint));
}

}  // namespace gpupath::io
