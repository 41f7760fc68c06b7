#include "cli/output.hpp"

#include <array>
#include <ctime>

#include "render/text.hpp"

namespace gpupath::cli {

void Output::describe(Usage& usage) {
  usage.choice("--format", {"text", "json"}, "The output's form (default: text)",
               [this](const auto& text) { format_ = text; });
  destination_.describe(usage);
  usage.flag("-v,--verbose", verbose_, "Show everything that the report holds, in text");
}

Exit Output::write(const Report& report) const {
  destination_.write(format_ == "json" ? report_to_json(report)
                                       : render::text(report, destination_.terminal(), verbose_));
  return exit_status(report.verdict);
}

Report start_report(std::string command) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%FT%TZ", gmtime_r(&now, &parts));
  return {.run = {.command = std::move(command), .version = GPUPATH_VERSION, .started = stamp.data()}};
}

}  // namespace gpupath::cli
