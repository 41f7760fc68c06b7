#include "render/text.hpp"

namespace gpupath::render {

std::string text(const Report& report, const Terminal& terminal, bool /*everything*/) {
  return std::string(name_of(report.verdict)) + '\n' + capture_section(report, terminal) +
         storage_section(report, terminal) + collective_section(report, terminal) +
         findings_section(report.findings, terminal);
}

}  // namespace gpupath::render
