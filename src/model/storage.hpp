#pragma once

#include "model/fact.hpp"

namespace gpupath {

/// What is known of the way from a file to the GPUs.
struct Storage {
  static void fields(auto& /*self*/, auto&& /*field*/) {}
};

}  // namespace gpupath
