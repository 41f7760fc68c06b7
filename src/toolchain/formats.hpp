#pragma once

#include <string>

#include "render/terminal.hpp"
#include "toolchain/build.hpp"

namespace gpupath::toolchain {

// These three throw a bad-input Failure for a path that their reader cannot take.
std::string as_flags(const Build& build, bool with_cflags, bool with_libs);
std::string as_make(const Build& build);
std::string as_cmake(const Build& build);

std::string as_json(const Build& build);
std::string as_text(const Build& build, const render::Terminal& terminal);

}  // namespace gpupath::toolchain
