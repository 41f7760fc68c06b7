#pragma once
// What /proc says of another process. Each gives nothing once the process has gone, or where it is not allowed.

#include <optional>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "trace/ledger/idle.hpp"

namespace gpupath::trace {

struct TaskStatus {
  std::string name;
  ThreadState state;
  std::uint64_t major_faults;
  double cpu_seconds;
};

/// Of one thread, or with `thread` 0 of them all together.
std::optional<TaskStatus> status_of(int pid, int thread = 0);
std::vector<int> threads_of(int pid);
/// What the process has made drives deliver.
std::uint64_t drive_bytes_of(int pid);
std::optional<int> numa_node_at(int pid, std::uint64_t address);
os::Descriptor open_process_file(int pid, const char* name);

/// Keeps a kind of look to a small share of one core.
class Pacer {
 public:
  explicit Pacer(Nanos shortest) : shortest_(shortest) {}

  void if_due(const auto& look) {
    constexpr Nanos rest_for_each_nanosecond = 10;
    const Nanos start = now();
    if (start < next_) return;
    look();
    next_ = start + std::max(shortest_, std::min(second, rest_for_each_nanosecond * (now() - start)));
  }

 private:
  Nanos shortest_;
  Nanos next_ = 0;
};

}  // namespace gpupath::trace
