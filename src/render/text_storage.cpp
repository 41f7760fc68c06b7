#include "render/text.hpp"

namespace gpupath::render {

std::string storage_section(const Report& /*report*/, const Terminal& /*terminal*/) { return {}; }

}  // namespace gpupath::render
