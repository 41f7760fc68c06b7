#include "render/text.hpp"

namespace gpupath::render {

std::string capture_section(const Report& /*report*/, const Terminal& /*terminal*/) { return {}; }

}  // namespace gpupath::render
