#pragma once

#include <string>

#include "model/report.hpp"
#include "render/terminal.hpp"

namespace gpupath::render {

/// The verdict, the sections that suit the report's command, and the findings. `everything` adds all other sections.
std::string text(const Report& report, const Terminal& terminal, bool everything = false);

// The sections. Each is empty where the report holds nothing for it, and otherwise starts with a blank line.
std::string paths_section(const Report& report, const Terminal& terminal);
std::string losses_section(const Report& report, const Terminal& terminal, bool everything);
std::string crowds_section(const Report& report, const Terminal& terminal);
std::string topology_section(const Report& report, const Terminal& terminal);
std::string health_section(const Report& report, const Terminal& terminal);
/// What a provider needs to find the cards.
std::string identity_section(const Report& report, const Terminal& terminal);
std::string ports_section(const Report& report, const Terminal& terminal);
std::string soak_section(const Report& report, const Terminal& terminal, bool everything);
std::string matrices_section(const Report& report, const Terminal& terminal);
std::string analysis_section(const Report& report, const Terminal& terminal);
std::string storage_section(const Report& report, const Terminal& terminal);
std::string pair_tests_section(const Report& report, const Terminal& terminal);
std::string capture_section(const Report& report, const Terminal& terminal);
std::string collective_section(const Report& report, const Terminal& terminal);
std::string fleet_section(const Report& report, const Terminal& terminal, bool everything);
std::string findings_section(const Findings& findings, const Terminal& terminal);

}  // namespace gpupath::render
