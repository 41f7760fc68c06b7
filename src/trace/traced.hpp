#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/trace.hpp"
#include "trace/record.hpp"

namespace gpupath::trace {

struct Options {
  std::optional<double> delay;
  std::optional<double> duration;
  bool no_cupti = false;
};

/// What was seen of a command's processes.
struct Traced {
  std::optional<int> wait_status;  ///< as waitpid gives it; none while it still runs
  bool observed = false;           ///< false for a static or set-user-ID program
  std::vector<TraceRecord> records;
  std::string nccl_log;
  Trace trace;
};

/// Runs a command to its end with the trace library preloaded, and gives its status as waitpid does. It has this
/// process's streams, and gets the signals that are sent to this process. `report` is called once: at the end of the
/// command or, on another thread, of the window. It must not throw.
/// Throws a Failure with a shell's status, 126 or 127, if the command cannot start.
int run_traced(const std::vector<std::string>& command, const Options& options,
               const std::function<void(Traced)>& report);

}  // namespace gpupath::trace
