#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpupath::toolchain {

enum class Supplier {
  toolkit,  ///< always part of a CUDA install
  driver,   ///< the toolkit has the header and a stub to link; the library that runs is the driver's
  add_on,   ///< in a CUDA install, or installed apart
  opencv,
};

struct Package {
  std::string_view name;
  Supplier supplier;
  std::vector<std::string_view> headers;    ///< any of them shows that it is installed
  std::vector<std::string_view> libraries;  ///< all are linked
  std::string_view symbol;  ///< a function that the first header declares and a library defines, if it has libraries
  std::string_view apt;     ///< its name in NVIDIA's repository, without the CUDA version
  std::string_view extra;   ///< the extra of pip's cuda-toolkit that holds it
  std::vector<std::string_view> includes;  ///< other packages' headers that its own include
};

/// Takes any letter case, and other usual names such as cudart and opencv4. Throws a usage Failure.
const Package& package_named(std::string_view name);
std::vector<std::string> package_names();

}  // namespace gpupath::toolchain
