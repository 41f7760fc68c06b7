#pragma once
// The formats beside text and JSON.

#include <string>

#include "model/report.hpp"

namespace gpupath::render {

/// One page that needs no other file and runs no script.
std::string html(const Report& report);
/// For node_exporter's textfile collector.
std::string prometheus(const Report& report);
/// At most 80 bytes of ASCII with the line break, for node-problem-detector and NHC.
std::string line(const Report& report);

}  // namespace gpupath::render
