#pragma once
// Turns a trace's events into its sums, in memory that does not grow with the run. It reads no clock and no file.

#include <map>
#include <set>

#include "trace/ledger/collectives.hpp"
#include "trace/ledger/copies.hpp"
#include "trace/ledger/idle.hpp"
#include "trace/ledger/reads.hpp"

namespace gpupath::trace {

class Ledger {
 public:
  /// Nothing before `start` counts.
  explicit Ledger(Nanos start) : start_(start), timeline_(start) {}
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  void add(int pid, const KernelsRan& kernels) { timeline_.add(known(pid), kernels); }
  void add(int pid, const KernelsUnseen& unseen) { timeline_.add(known(pid), unseen); }
  void add(int pid, const WaitedForGpu& wait) { copies_.add(known(pid), wait); }
  void add(int pid, const FileRead& read) { reads_.add(known(pid), read); }
  void add(int pid, const PagesTouched& pages) { reads_.add(known(pid), pages); }
  void add(int pid, const CopyCalled& call, CopyMemory source = CopyMemory::pageable, std::optional<int> node = {}) {
    copies_.add(known(pid), call, source, node);
  }
  void add(int pid, const CopyRan& copy);
  void add(int pid, const CollectiveRan& ran);
  void add(int pid, const Told& told);
  void add(int pid, Sample sample) { processes_[pid].idle.add(std::move(sample)); }

  void name_process(int pid, std::string name) { processes_[pid].name = std::move(name); }
  void name_gpu(int pid, int ordinal, std::string name) { copies_.name_gpu(known(pid), ordinal, std::move(name)); }
  void name_file(const FileNamed& file) { reads_.name(file); }
  void locate(int pid, const Located& located, const std::string& place);
  void add_gap(const std::string& what, const std::string& why);

  /// Whether CUPTI records the process, or has.
  bool watches_gpu_of(int pid) const;
  void process_ended(int pid, Nanos time);
  /// Call it often, with the time.
  void advance(Nanos time);
  /// Call it once.
  Trace finish(Nanos end);

 private:
  struct Process {
    std::string name;
    std::set<Status> statuses;
    std::optional<Nanos> ended;
    Idle idle;
    Collectives collectives;
  };

  int known(int pid) { return processes_.try_emplace(pid).first->first; }
  void settle(Nanos until, bool is_end);
  void close(int pid, Process& process);

  Nanos start_;
  Timeline timeline_;
  Copies copies_{timeline_};
  Reads reads_{timeline_};
  std::map<int, Process> processes_;
  Trace trace_;
};

}  // namespace gpupath::trace
