#include "trace/ledger/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"

namespace gpupath::trace {
namespace {

/// An event is sent when its call or kernel ends, so the start of a longer one than this goes uncounted.
constexpr Nanos longest_wait_for_events = 60 * second;
constexpr const char* collective_times = "collectives' times";

}  // namespace

void Ledger::add(int pid, const CopyRan& copy) {
  copies_.add(known(pid), copy);
  if (copy.from == the_host) reads_.add_sent_to_gpu(pid, copy.bytes);
}

void Ledger::add(int pid, const CollectiveRan& ran) {
  if (!processes_[pid].collectives.add(ran)) add_gap("some collectives", "a process has too many communicators");
}

void Ledger::add(int pid, const Told& told) {
  processes_[pid].statuses.insert(told.status);
  switch (told.status) {
    case Status::cupti_watching: trace_.gpus_watched = true; break;
    case Status::cupti_missing:
      return add_gap(gpu_work,
                     "no libcupti.so.12 or .13 was found; pip install nvidia-cuda-cupti, or put the toolkit's "
                     "extras/CUPTI/lib64 in LD_LIBRARY_PATH");
    case Status::cupti_refused:
      return add_gap(gpu_work, fmt::format("CUPTI refused with error {}; it may be newer than the driver", told.code));
    case Status::cupti_yielded:
      return add_gap(gpu_work,
                     "a profiler such as torch.profiler or Nsight wanted CUPTI, and from then on gpupath stood aside");
    case Status::nccl_yielded:
      return add_gap(collective_times,
                     "NCCL takes one profiler plug-in, and gpupath stood aside for the program's own");
    default: break;
  }
}

void Ledger::locate(int pid, const Located& located, const std::string& place) {
  if (const auto& [state, build] = located.python; state != 0 && python::layout_of(build) == nullptr)
    add_gap("Python's lines", fmt::format("this gpupath cannot read the stack of Python 3.{}", build.minor_version));
  if (located.during == Located::During::read) reads_.locate(located.subject, place, located.weight);
  if (located.during == Located::During::copy)
    copies_.locate(known(pid), static_cast<std::uint32_t>(located.subject), place, located.weight);
}

void Ledger::add_gap(const std::string& what, const std::string& why) {
  if (std::ranges::count(trace_.gaps, what, &NotChecked::what) == 0) trace_.gaps.push_back({what, why});
}

bool Ledger::watches_gpu_of(int pid) const {
  const auto process = processes_.find(pid);
  return process != processes_.end() && process->second.statuses.contains(Status::cupti_watching) &&
         !process->second.statuses.contains(Status::cupti_yielded);
}

void Ledger::process_ended(int pid, Nanos time) {
  if (const auto process = processes_.find(pid); process != processes_.end()) process->second.ended = time;
}

void Ledger::advance(Nanos time) { settle(time - longest_wait_for_events, false); }

void Ledger::settle(Nanos until, bool is_end) {
  timeline_.settle(until, is_end, [&](Span bin, double read_share) {
    for (auto process = processes_.begin(); process != processes_.end();) {
      auto& [pid, own] = *process;
      if (own.statuses.contains(Status::cupti_watching)) own.idle.settle(timeline_.gpu_use(pid), bin, read_share);
      const bool is_over = own.ended && *own.ended < bin.start;
      if (is_over) close(pid, own);
      process = is_over ? processes_.erase(process) : std::next(process);
    }
  });
}

void Ledger::close(int pid, Process& process) {
  constexpr std::size_t most_processes = 64;
  constexpr std::size_t most_series = 1024;
  const std::string name = fmt::format("{}[{}]", process.name, pid);
  const GpuUse& use = timeline_.gpu_use(pid);
  if (auto idle = process.idle.summary(use)) {
    idle->process = name;
    trace_.idle.push_back(std::move(*idle));
    std::ranges::stable_sort(trace_.idle, std::greater{}, &TracedIdle::seconds);
    trace_.idle.resize(std::min(trace_.idle.size(), most_processes));
  }
  for (RankSeries& series : process.collectives.rows()) {
    series.process = name;
    if (use.nccl > 0) series.exposed_share = static_cast<double>(use.nccl_alone) / static_cast<double>(use.nccl);
    if (trace_.series.size() == most_series) {
      add_gap("some collectives", "the processes have too many communicators");
      break;
    }
    trace_.series.push_back(std::move(series));
  }
  const auto has = [&](Status status) { return process.statuses.contains(status); };
  if (has(Status::nccl_asked) && !has(Status::nccl_watching) && !has(Status::nccl_yielded))
    add_gap(collective_times, "they need NCCL 2.27 or later");
  reads_.close(pid);
  copies_.forget(pid);
  timeline_.forget(pid);
}

Trace Ledger::finish(Nanos end) {
  settle(end, true);
  for (auto& [pid, process] : processes_) close(pid, process);
  trace_.seconds = seconds_in(std::max<Nanos>(0, end - start_));
  trace_.copies = copies_.rows();
  trace_.reads = reads_.rows();
  trace_.timeline = timeline_.slices();
  if (reads_.bytes_left_out() > 0)
    add_gap("some reads", format_size(reads_.bytes_left_out()) + " came from files whose names were lost");
  return std::move(trace_);
}

}  // namespace gpupath::trace
