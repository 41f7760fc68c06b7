#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "nvidia/copy_batch.hpp"

namespace gpupath::io {

struct StagedCopy {
  std::byte* to;
  const std::byte* from;
  std::size_t size;
};

/// The stream that a transfer's threads share on one GPU. The link pauses for 3 µs after each call that copies, which
/// would leave PCIe 5 an eighth idle, so the slots of several threads go in one. The GPU's context must be current.
class Outbox {
 public:
  /// Names the call that a slot goes in.
  using Ticket = std::uint64_t;

  Outbox(nvidia::Context context, CUdevice device, unsigned threads);

  CUstream stream() const { return stream_.get(); }
  /// Takes one slot's copies. `copied` is recorded after them, and means nothing before `send` of the ticket.
  Ticket post(std::span<const StagedCopy> copies, CUevent copied);
  /// Queues the ticket's copies, if they still wait for company.
  void send(Ticket ticket);
  /// For a transfer that has failed: drops what waits, and lets what is queued end.
  void abandon() noexcept;

 private:
  void send_all();

  const nvidia::Driver& driver_;
  nvidia::Stream stream_;
  unsigned threads_;
  std::mutex mutex_;
  nvidia::CopyBatch batch_;
  std::vector<CUevent> events_;
  std::size_t bytes_ = 0;
  std::atomic<Ticket> open_ = 0;
};

}  // namespace gpupath::io
