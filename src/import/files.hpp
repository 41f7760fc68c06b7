#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/report.hpp"

namespace gpupath::import {

/// One report, not yet judged, from saved reports and other tools' output. The path "-" is standard input.
/// A saved report read alone comes back as it was saved; otherwise the command is "explain" unless a report names one.
/// Throws a Failure that names the file: missing input, bad input, or an I/O error.
Report read_files(const std::vector<std::string>& paths);

/// The same for a file's bytes.
Report read_bytes(std::string_view bytes, const std::string& name);

}  // namespace gpupath::import
