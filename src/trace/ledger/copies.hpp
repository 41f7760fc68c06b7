#pragma once
// Joins each copy as the host saw it with the same as the GPU saw it, and sums them by route, memory and size.

#include <deque>
#include <map>
#include <unordered_map>

#include "trace/ledger/sites.hpp"
#include "trace/ledger/timeline.hpp"

namespace gpupath::trace {

class Copies {
 public:
  explicit Copies(Timeline& timeline) : timeline_(timeline) {}

  void name_gpu(int pid, int ordinal, std::string name);
  /// `source` is `shared` or `file` if the bytes come from such a mapping.
  void add(int pid, const CopyCalled& call, CopyMemory source, std::optional<int> numa_node);
  void add(int pid, const WaitedForGpu& wait);
  void add(int pid, const CopyRan& copy);
  void locate(int pid, std::uint32_t call, const std::string& place, Nanos weight);
  void forget(int pid) { processes_.erase(pid); }

  /// Once the timeline is settled.
  std::vector<TracedCopies> rows() const;

 private:
  struct Row {
    Account account{Account::Kind::copies};
    std::uint64_t count = 0, bytes = 0;
    Nanos time = 0;
    std::map<int, std::uint64_t> by_numa_node;
    Tally sites;
  };
  /// A call whose record may be yet to come.
  struct Call {
    Span span{}, wait{};
    CopyMemory source = CopyMemory::pageable;
    std::optional<int> numa_node;
    Row* row = nullptr;
    Nanos allowance = 0;  ///< how much more of the host's time the copy can be blamed for
  };
  struct Process {
    std::map<int, std::string> gpus;
    std::unordered_map<std::uint32_t, Call> calls;
    std::deque<std::uint32_t> order;
    std::map<std::uint32_t, std::pair<std::string, Nanos>> places;
  };

  void charge_host(int pid, Call& call, Span span);

  Timeline& timeline_;
  std::map<int, Process> processes_;
  std::map<std::tuple<std::string, std::string, CopyMemory, bool>, Row, std::less<>> rows_;
};

}  // namespace gpupath::trace
