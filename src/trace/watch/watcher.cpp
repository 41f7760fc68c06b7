#include "trace/watch/watcher.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mman.h>

#include <csignal>
#include <cstring>

#include "base/failure.hpp"
#include "nvidia/driver.hpp"

namespace gpupath::trace {
namespace {

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace

Watcher::Watcher(const std::filesystem::path& folder, Nanos start)
    : file_(memfd_create("gpupath-trace", MFD_CLOEXEC)), start_(start), ledger_(start) {
  // It is no file of the folder's, which would be written to a disk again and again, and could fill it.
  void* const memory = ftruncate(file_.get(), sizeof(Channel)) == 0
                           ? mmap(nullptr, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0)
                           : MAP_FAILED;
  if (memory == MAP_FAILED)
    throw Failure(Exit::io_error, fmt::format("cannot make the trace's shared memory: {}", std::strerror(errno)));
  memory_ = os::Mapping(static_cast<std::byte*>(memory), {sizeof(Channel)});
  std::error_code ignored;
  std::filesystem::create_symlink(fmt::format("/proc/{}/fd/{}", getpid(), file_.get()), folder / trace_channel,
                                  ignored);
  if (now() >= start_) channel().phase = Phase::recording;
}

void Watcher::take(int pid, const Started& started) {
  heard_ = true;
  processes_.erase(pid);
  process(pid).parent = started.parent;
}

void Watcher::take(int pid, const CopyCalled& call) {
  Process& own = process(pid);
  std::optional<int> node;
  // One of the two addresses is the host's.
  if (call.from != 0) {
    own.numa_looks.if_due([&] {
      node = numa_node_at(pid, call.from);
      if (!node) node = numa_node_at(pid, call.to);
    });
  }
  ledger_.add(pid, call, own.mappings.memory_at(call.from), node);
}

void Watcher::take(int pid, const GpuNamed& gpu) {
  ledger_.name_gpu(pid, gpu.ordinal, nvidia::format_uuid(std::bit_cast<CUuuid>(gpu.uuid)));
}

void Watcher::take(int pid, const Located& located) {
  Process& own = process(pid);
  std::string place = words_for(located.place);
  if (place.empty()) place = own.symbols.caller_among(located.return_addresses);
  own.feeder.meet(located, place);
  ledger_.locate(pid, located, place);
  if (located.during != Located::During::start_of_cuda) return;
  if (const auto status = status_of(pid)) ledger_.name_process(pid, status->name);
}

void Watcher::drain(Nanos patience) {
  const auto take_any = [&](int pid, const auto& item) { std::visit([&](const auto& one) { take(pid, one); }, item); };
  // In this order, no event comes before the notes that it rests on.
  const std::uint64_t events = channel().events.head();
  channel().notes.drain(channel().notes.head(), patience, take_any);
  channel().events.drain(events, patience, take_any);
}

void Watcher::look_at_processes() {
  std::map<int, std::vector<int>> children;
  std::erase_if(processes_, [&](const auto& entry) {
    const bool has_ended = kill(entry.first, 0) != 0 && errno == ESRCH;
    has_ended ? ledger_.process_ended(entry.first, now()) : children[entry.second.parent].push_back(entry.first);
    return has_ended;
  });
  for (auto& [pid, own] : processes_) {
    if (ledger_.watches_gpu_of(pid)) own.feeder.look_at_helpers(children[pid]);
  }
}

void Watcher::step() noexcept {
  // The command would die with this process.
  try {
    look();
  } catch (const std::exception& error) {
    ledger_.add_gap("a part of the run", error.what());
  }
}

void Watcher::look() {
  // First, so that a ledger that has stood still makes room for what comes.
  ledger_.advance(now());
  drain(second);
  const auto look_at_pages = [&] {
    for (auto& [pid, own] : processes_) own.mappings.look(ledger_);
  };
  if (channel().phase == Phase::waiting && now() >= start_ - 50 * millisecond) {
    // What was touched by now falls before the ledger's start.
    Ledger before(start_);
    for (auto& [pid, own] : processes_) own.mappings.look(before);
    if (now() >= start_) channel().phase = Phase::recording;
  }
  process_looks_.if_due([&] { look_at_processes(); });
  if (channel().phase != Phase::recording) return;
  page_looks_.if_due(look_at_pages);
  samples_.if_due([&] {
    for (auto& [pid, own] : processes_) {
      if (auto sample = ledger_.watches_gpu_of(pid) ? own.feeder.sample() : std::nullopt)
        ledger_.add(pid, std::move(*sample));
    }
  });
}

Trace Watcher::finish() {
  const Nanos end = now();
  channel().phase = Phase::ended;
  drain(0);
  if (const std::uint64_t dropped = channel().dropped)
    ledger_.add_gap("some calls and kernels", fmt::format("{} came faster than they could be counted", dropped));
  if (!heard_) ledger_.add_gap("copies, reads and collectives", "no process could reach gpupath through /proc");
  Trace trace = ledger_.finish(end);
  trace.cores = usable_cores();
  return trace;
}

}  // namespace gpupath::trace
