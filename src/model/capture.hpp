#pragma once

#include "model/fact.hpp"

namespace gpupath {

/// What other tools' output said, beyond the machine and its measurements.
struct Capture {
  static void fields(auto& /*self*/, auto&& /*field*/) {}
};

}  // namespace gpupath
