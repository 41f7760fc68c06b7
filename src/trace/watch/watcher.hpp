#pragma once
// gpupath's end of the channel. It takes the processes' events, adds what can be seen from outside them, and keeps
// the ledger.

#include <filesystem>
#include <map>

#include "base/os/mapping.hpp"
#include "trace/channel.hpp"
#include "trace/watch/feeder.hpp"
#include "trace/watch/mappings.hpp"
#include "trace/watch/places.hpp"

namespace gpupath::trace {

class Watcher {
 public:
  /// Makes the channel, under a name in the folder. The window opens at `start`.
  Watcher(const std::filesystem::path& folder, Nanos start);

  /// Call it every few milliseconds.
  void step() noexcept;
  /// Closes the window. GPUs are named by their UUIDs.
  Trace finish();

 private:
  struct Process {
    explicit Process(int pid) : mappings(pid), symbols(pid), feeder(pid) {}
    int parent = 0;
    Mappings mappings;
    Symbols symbols;
    Feeder feeder;
    Pacer numa_looks{10 * millisecond};
  };

  Channel& channel() const { return *reinterpret_cast<Channel*>(memory_.get()); }
  Process& process(int pid) { return processes_.try_emplace(pid, pid).first->second; }
  void drain(Nanos patience);
  void take(int pid, const auto& event) { ledger_.add(pid, event); }
  void take(int pid, const Started& started);
  void take(int pid, const Mapped& mapped) { process(pid).mappings.add(mapped); }
  void take(int pid, const Unmapped& range) { process(pid).mappings.remove(range.address, range.bytes); }
  void take(int pid, const CopyCalled& call);
  void take(int /*pid*/, const FileNamed& file) { ledger_.name_file(file); }
  void take(int pid, const GpuNamed& gpu);
  void take(int pid, const Located& located);
  void look();
  void look_at_processes();

  os::Descriptor file_;
  os::Mapping memory_;
  Nanos start_;
  Ledger ledger_;
  std::map<int, Process> processes_;
  bool heard_ = false;
  Pacer samples_{4 * millisecond}, page_looks_{8 * millisecond}, process_looks_{250 * millisecond};
};

}  // namespace gpupath::trace
