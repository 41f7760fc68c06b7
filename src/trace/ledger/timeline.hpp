#pragma once
// Sets the time that data took against the time that the GPUs had nothing else to do. Only that part was waited for.
// Events come late and out of order, so time is kept in short bins, each of which is settled long after it has passed.

#include <deque>
#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "model/trace.hpp"
#include "trace/ledger/activity.hpp"

namespace gpupath::trace {

/// What one row of the report has cost. Threads and processes that work side by side count once.
struct Account {
  enum class Kind { copies, reads } kind;
  Nanos spent = 0;
  Nanos waited = 0;
};

/// One process's use of its GPUs.
struct GpuUse {
  Activity activity;
  Span kernels{0, 0};  ///< from the first to the last
  std::uint64_t kernels_settled = 0;
  Nanos nccl = 0;
  Nanos nccl_alone = 0;
  // The recent past, which stands in while kernels are not recorded.
  double recently_seen = 0, recent_compute = 0, recent_nccl = 0;
};

class Timeline {
 public:
  static constexpr Nanos bin_width = 100 * millisecond;
  /// Called for each bin before it counts as settled, with the share of it in which files were waited for.
  using OnBin = std::function<void(Span bin, double read_share)>;

  explicit Timeline(Nanos start) : first_bin_(start) {}

  /// A process counts as one with a GPU from the first call on.
  GpuUse& gpu_use(int pid) { return gpus_[pid]; }
  void forget(int pid) { gpus_.erase(pid); }

  void add(int pid, const KernelsRan& kernels);
  void add(int pid, const KernelsUnseen& unseen);
  /// The account must outlive the timeline.
  void charge(Account& account, int pid, int thread, Span span);

  /// Settles the bins that end by then; with `is_end`, also what there is of the next.
  void settle(Nanos until, bool is_end, const OnBin& on_bin);
  std::vector<Slice> slices() const;

 private:
  struct Kernels {
    Nanos compute = 0, nccl = 0, unseen = 0;
    std::uint64_t count = 0;
  };
  struct Bin {
    std::map<int, Kernels> kernels;
    std::map<std::tuple<Account*, int, int>, Nanos> charges;
  };

  void spread(Span span, const auto& add_part);
  void settle(Bin& bin, Span span, const OnBin& on_bin);
  void add_slice(const Slice& shares, Nanos length);

  Nanos first_bin_;
  std::deque<Bin> bins_;
  std::map<int, GpuUse> gpus_;
  std::vector<std::pair<Slice, Nanos>> slices_;  ///< shares times time, and the time
  Nanos slice_width_ = bin_width;
};

}  // namespace gpupath::trace
