#pragma once
// Where a traced program's data spent time on one host. These are sums, so their size does not grow with the run.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fact.hpp"
#include "model/finding.hpp"
#include "model/measurement.hpp"
#include "model/operation.hpp"

namespace gpupath {

/// A place in the program: "train.py:12", or a native function and its library.
struct Site {
  std::string place;
  double share = 0;  ///< of the time

  static void fields(auto& self, auto&& field) {
    field("place", self.place);
    field("share", self.share);
  }
};
/// The few with the largest shares, in that order.
using Sites = std::vector<Site>;

/// The host's end of a copy. `shared` and `file` are pageable too: another process's data, and a mapped file.
enum class CopyMemory { none, pinned, pageable, shared, file };
constexpr auto names(CopyMemory) { return name_list("none", "pinned", "pageable", "shared", "file"); }

/// Up to this size, a copy's time is mostly that of starting it and waiting for it.
inline constexpr std::uint64_t largest_small_copy = 64 << 10;

struct TracedCopies {
  std::string from;
  std::string to;
  CopyMemory memory = CopyMemory::none;
  bool small = false;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  /// The calling thread's time where it must wait, as for small or pageable copies, and otherwise the GPU's.
  double seconds = 0;
  double waited_seconds = 0;     ///< the part in which the GPU ran no kernel
  std::optional<int> numa_node;  ///< of most of the pinned memory
  Sites sites;
  std::optional<Expected> expected;  ///< of the route, for large copies that are not pageable

  static void fields(auto& self, auto&& field) {
    field("from", self.from);
    field("to", self.to);
    field("memory", self.memory);
    field("small", self.small);
    field("count", self.count);
    field("bytes", self.bytes);
    field("seconds", self.seconds);
    field("waited_seconds", self.waited_seconds);
    field("numa_node", self.numa_node);
    field("sites", self.sites);
    field("expected", self.expected);
  }
};

enum class ReadWay { calls, direct_calls, mapping, cufile };
constexpr auto names(ReadWay) { return name_list("calls", "direct_calls", "mapping", "cufile"); }

/// The files of one folder that have one ending and were read in one way, such as a model's shards.
struct TracedReads {
  std::string file;  ///< the largest
  std::uint64_t files = 0;
  ReadWay way = ReadWay::calls;
  std::uint64_t bytes = 0;
  std::uint64_t drive_bytes = 0;  ///< those that the page cache did not have
  std::uint64_t requests = 0;     ///< calls; for a mapping, page faults that went to the drive
  double seconds = 0;             ///< of the busiest thread; for a mapping, those in which new pages were touched
  double waited_seconds = 0;      ///< the part in which the GPUs ran no kernel
  double threads = 0;             ///< that were at work meanwhile, on average
  std::optional<double> stalled_seconds;  ///< of a mapping: the part in which a thread waited for the drive
  bool into_gpu = false;                  ///< the process sent about as many bytes to a GPU
  Fact<double> drive_bytes_per_second;    ///< by a short parallel read of `file`, afterwards
  Sites sites;

  static void fields(auto& self, auto&& field) {
    field("file", self.file);
    field("files", self.files);
    field("way", self.way);
    field("bytes", self.bytes);
    field("drive_bytes", self.drive_bytes);
    field("requests", self.requests);
    field("seconds", self.seconds);
    field("waited_seconds", self.waited_seconds);
    field("threads", self.threads);
    field("stalled_seconds", self.stalled_seconds);
    field("into_gpu", self.into_gpu);
    field("drive_bytes_per_second", self.drive_bytes_per_second);
    field("sites", self.sites);
  }
};

/// The gaps in a process's GPU work that come again and again, after its warm-up. Shares are of their time.
struct TracedIdle {
  std::string process;  ///< "python3[795]"
  double seconds = 0;
  std::uint64_t gaps = 0;
  double working_seconds = 0;  ///< from its first kernel to its last
  // What the thread that started CUDA did meanwhile. It slept for the rest.
  double running_share = 0;
  double drive_share = 0;
  double data_loader_share = 0;  ///< within PyTorch's DataLoader, running or not
  Sites sites;
  std::optional<std::string> busiest_thread;  ///< of the process's others
  double busiest_thread_load = 0;             ///< in cores
  double children = 0;                        ///< processes, on average
  double children_load = 0;                   ///< of each, in cores

  static void fields(auto& self, auto&& field) {
    field("process", self.process);
    field("seconds", self.seconds);
    field("gaps", self.gaps);
    field("working_seconds", self.working_seconds);
    field("running_share", self.running_share);
    field("drive_share", self.drive_share);
    field("data_loader_share", self.data_loader_share);
    field("sites", self.sites);
    field("busiest_thread", self.busiest_thread);
    field("busiest_thread_load", self.busiest_thread_load);
    field("children", self.children);
    field("children_load", self.children_load);
  }
};

/// Collectives whose sizes are within a factor of four.
struct SizeClass {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  double seconds = 0;
  /// One in as many as there are ranks was as fast, and one in four at most. Some rank comes last that often, and
  /// waits for nobody then.
  double quick_bytes_per_second = 0;

  static void fields(auto& self, auto&& field) {
    field("count", self.count);
    field("bytes", self.bytes);
    field("seconds", self.seconds);
    field("quick_bytes_per_second", self.quick_bytes_per_second);
  }
};

/// One rank's part in one operation of one communicator. Its times include waiting for the other ranks.
struct RankSeries {
  std::string process;
  std::string communicator;  ///< the same on all its ranks
  Operation operation = Operation::all_reduce;
  int rank = 0;
  int ranks = 0;
  int nodes = 0;
  std::vector<SizeClass> sizes;
  /// By NCCL's sequence numbers, so that ranks can be compared with no common clock: entry i sums the `stretch`
  /// numbers from (first_stretch + i) × stretch on. It is a power of two.
  std::uint64_t stretch = 1;
  std::uint64_t first_stretch = 0;
  std::vector<std::uint64_t> counts;
  std::vector<double> seconds;
  /// A few sequence numbers, which every rank picks alike, and the time of each.
  std::optional<std::vector<std::uint64_t>> sampled;
  std::optional<std::vector<double>> sampled_seconds;
  std::optional<double> exposed_share;  ///< of NCCL's kernels, beside which no other ran

  static void fields(auto& self, auto&& field) {
    field("process", self.process);
    field("communicator", self.communicator);
    field("operation", self.operation);
    field("rank", self.rank);
    field("ranks", self.ranks);
    field("nodes", self.nodes);
    field("sizes", self.sizes);
    field("stretch", self.stretch);
    field("first_stretch", self.first_stretch);
    field("counts", self.counts);
    field("seconds", self.seconds);
    field("sampled", self.sampled);
    field("sampled_seconds", self.sampled_seconds);
    field("exposed_share", self.exposed_share);
  }
};

/// The shares of one of the run's equal parts. The rest is the host's own work, or waiting.
struct Slice {
  double kernels = 0;
  double collectives = 0;
  double copies = 0;
  double reads = 0;

  static void fields(auto& self, auto&& field) {
    field("kernels", self.kernels);
    field("collectives", self.collectives);
    field("copies", self.copies);
    field("reads", self.reads);
  }
};

/// What goes unchecked without CUPTI.
inline constexpr const char* gpu_work = "copies and idle GPUs";

struct Trace {
  std::string host;
  double seconds = 0;
  std::optional<double> delay_seconds;
  bool ran_on = false;  ///< the command was still running at the end of the window
  int cores = 0;
  bool gpus_watched = false;
  std::vector<TracedCopies> copies;
  std::vector<TracedReads> reads;
  std::vector<TracedIdle> idle;
  std::vector<RankSeries> series;
  std::vector<Slice> timeline;
  std::vector<NotChecked> gaps;

  static void fields(auto& self, auto&& field) {
    field("host", self.host);
    field("seconds", self.seconds);
    field("delay_seconds", self.delay_seconds);
    field("ran_on", self.ran_on);
    field("cores", self.cores);
    field("gpus_watched", self.gpus_watched);
    field("copies", self.copies);
    field("reads", self.reads);
    field("idle", self.idle);
    field("series", self.series);
    field("timeline", self.timeline);
    field("gaps", self.gaps);
  }
};

}  // namespace gpupath
