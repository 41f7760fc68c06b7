#include "trace/summary.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "nvidia/cufile.hpp"

namespace gpupath::trace {
namespace {

/// A call that cuFile's counters do not cover is unknown: it is old, or the process was killed before a last look.
Requests requests_of(const TraceRecord::Side& side) {
  const std::uint64_t named = side.nvfs + side.p2pdma + side.posix;
  return {.nvfs = side.nvfs,
          .p2pdma = side.p2pdma,
          .cufile_posix = side.posix,
          .unknown = std::max({side.calls, side.total, named}) - named};
}

/// Only cuFile's counters show that a request in a stream failed. Elsewhere, what the program was told is what counts.
std::uint64_t errors_of(const TraceRecord& record) {
  const std::uint64_t told = record.reads.failed_calls + record.writes.failed_calls + record.batch_errors;
  return record.uses_streams ? std::max(told, record.reads.errors + record.writes.errors) : told;
}

void add_variable(std::vector<Setting>& variables, const char* name, const char* value) {
  const auto is_same = [&](const Setting& known) { return known.name == name && known.value == value; };
  if (value != nullptr && *value != '\0' && std::ranges::none_of(variables, is_same))
    variables.push_back({name, value});
}

void add_cufile(const TraceRecord& record, CuFileState& cufile) {
  if (record.cufile_version != 0) cufile.version = nvidia::format_cufile_version(record.cufile_version);
  if (record.compat_forced) cufile.compat_forced = true;
  if (record.open_error != 0)
    cufile.open_error = "cuFileDriverOpen failed: " + nvidia::describe_cufile_error(record.open_error);
  if (record.register_error == 0) return;
  const std::string error =
      fmt::format("cuFileHandleRegister failed: {}{}", nvidia::describe_cufile_error(record.register_error),
                  access("/run/udev/data", F_OK) == 0 ? "" : "; cuFile needs /run/udev, which is missing");
  if (std::ranges::count(cufile.register_errors, error) == 0) cufile.register_errors.push_back(error);
}

}  // namespace

Storage storage_of(const Traced& traced, const std::vector<std::string>& command, const CuFileState& set_up) {
  const int status = traced.wait_status.value_or(0);
  TracedCommand seen{.command = command,
                     .exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
                     .observed = traced.observed};
  Storage storage;
  const auto& records = traced.records;
  for (const auto& record : records) {
    seen.uses_cuda = seen.uses_cuda || record.uses_cuda;
    seen.uses_kvikio = seen.uses_kvikio || record.uses_kvikio;
    for (std::size_t i = 0; i < record.variables.size(); ++i) {
      add_variable(seen.variables, traced_variables.at(i), record.variables.at(i).data());
    }
    const Traffic traffic{.source = "trace",
                          .subject = fmt::format("{}[{}]", record.program.data(), record.pid),
                          .reads = requests_of(record.reads),
                          .writes = requests_of(record.writes),
                          .errors = errors_of(record)};
    const bool has_requests = total_count(traffic.reads) + total_count(traffic.writes) + traffic.errors > 0;
    if (has_requests) storage.traffic.push_back(traffic);
    if (has_requests || record.open_error != 0 || record.register_error != 0) {
      if (!storage.cufile) storage.cufile = set_up;
      add_cufile(record, *storage.cufile);
    }
  }
  if (records.empty()) {
    for (const char* name : traced_variables) add_variable(seen.variables, name, std::getenv(name));
  }
  storage.traced = std::move(seen);
  return storage;
}

void name_gpus(Trace& trace, const Machine& machine) {
  for (TracedCopies& copies : trace.copies) {
    for (std::string* end : {&copies.from, &copies.to}) {
      const auto gpu = std::ranges::find_if(machine.gpus, [&](const Gpu& one) { return one.uuid.is(*end); });
      if (*end != host_endpoint) *end = gpu == machine.gpus.end() ? some_gpus : gpu_endpoint(gpu->index);
    }
  }
}

}  // namespace gpupath::trace
