#pragma once
// The formats beside text and JSON.

#include <string>

#include "model/report.hpp"

namespace gpupath::render {

struct MetricOptions {
  bool label_command = false;  ///< so that the files of two commands can share a folder
  bool no_pair_series = false;
};

/// One page that needs no other file and runs no script.
std::string html(const Report& report);
/// For node_exporter's textfile collector.
std::string prometheus(const Report& report, const MetricOptions& options);
/// At most 80 bytes of ASCII with the line break, for node-problem-detector and NHC.
std::string line(const Report& report);

}  // namespace gpupath::render
