#include "render/text.hpp"

namespace gpupath::render {

std::string collective_section(const Report& /*report*/, const Terminal& /*terminal*/) { return {}; }

}  // namespace gpupath::render
