#pragma once

#include <atomic>
#include <exception>
#include <span>
#include <vector>

#include "gpupath/file.hpp"
#include "io/earlier_work.hpp"
#include "io/gds_traffic.hpp"
#include "io/lane.hpp"
#include "io/open_file.hpp"
#include "io/pacing.hpp"

namespace gpupath::io {

/// The most threads that a transfer under these settings uses.
unsigned thread_limit(const Settings& settings);

/// One call's work: its ranges, cut into pieces that the threads take in file order.
class Transfer {
 public:
  /// Checks the ranges, and notes the work to wait for. It runs on the caller's thread, at the time of the call.
  Transfer(std::shared_ptr<OpenFile> file, const Settings& settings, Direction direction, std::span<const Range> ranges,
           Options options);

  /// Returns, or throws, only when nothing touches the buffers any more.
  Receipt run();

 private:
  enum class Way { mmap, buffered, direct, cufile };

  /// What one thread did.
  struct Tally {
    std::array<std::uint64_t, 4> bytes{};  ///< by Way
    std::uint64_t calls = 0;
    std::uint64_t own_requests = 0;
    std::string reason;
  };

  void plan();
  /// A request for each would cost more than its bytes do.
  void bundle_small_parts();
  Piece piece_at(std::uint64_t index) const;
  /// The next pieces for one thread, from the first to before the second; none if they are equal.
  std::pair<std::uint64_t, std::uint64_t> claim_pieces();
  void work() noexcept;
  Outbox* outbox_for(const Location& location);
  void move(const Piece& piece, Lane& lane, Tally& tally);
  void move_task(const Piece& task, Lane& lane, Tally& tally);
  const char* why_not_cufile(const Part& part, bool cached) const;
  Receipt receipt();

  std::shared_ptr<OpenFile> file_;
  Settings settings_;
  Direction direction_;
  std::vector<Part> parts_;
  EarlierWork earlier_work_;

  std::uint64_t file_size_ = 0;
  std::optional<Residency> residency_;
  std::size_t piece_size_ = 0;
  std::size_t slot_wanted_ = 0;
  bool reads_in_runs_ = false;
  std::vector<std::uint64_t> pieces_up_to_;  ///< for each part, the pieces in it and in those before
  unsigned threads_ = 1;
  unsigned spare_cores_ = 1;  ///< while no more threads than this are at work in the process, they may spin
  std::atomic<bool> mapping_ = false;
  std::atomic<std::uint64_t> next_ = 0;
  GdsTraffic gds_;

  std::atomic<bool> failed_ = false;
  std::mutex mutex_;
  /// They are made for each transfer, since the caller may destroy a context between two.
  std::map<CUcontext, Outbox> outboxes_;
  std::exception_ptr failure_;
  Tally total_;
};

}  // namespace gpupath::io
