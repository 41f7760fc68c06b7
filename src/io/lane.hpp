#pragma once

#include <array>
#include <optional>
#include <span>

#include "io/memory.hpp"
#include "io/open_file.hpp"
#include "io/outbox.hpp"
#include "io/staging.hpp"

namespace gpupath::io {

/// The bytes between two parts, if reading them too costs less than another call.
inline std::optional<std::size_t> gap_to_read_through(const Part& one, const Part& next) {
  const std::uint64_t gap = next.offset - (one.offset + one.size);
  return gap <= block_size ? std::optional(gap) : std::nullopt;
}

/// One thread's way between a file and one GPU, or host memory, without cuFile. While one staging slot is copied to
/// the GPU, the thread fills the other. The lane keeps its context current. Each move gives its number of calls.
class Lane {
 public:
  /// A lane that has a core to itself spins while it waits for the GPU, which answers much sooner than sleeping.
  /// One to host memory has no outbox.
  Lane(OpenFile& file, nvidia::Context context, Outbox* outbox, std::size_t slot_bytes, bool sleeps);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  /// Waits for the copies, so that none outlives a failed transfer.
  ~Lane();

  CUcontext context() const { return context_.handle; }

  std::uint64_t read(const Piece& piece, bool directly);
  /// Parts in the file's order, which fit one slot with the gaps that are read through.
  std::uint64_t read_together(std::span<const Part> parts);
  /// Has the GPU copy out of the page cache itself. False if the pages cannot be pinned.
  bool read_mapped(const Piece& piece);
  std::uint64_t write(const Piece& piece, bool directly);
  void finish();

 private:
  struct Slot {
    nvidia::Event copied;
    bool busy = false;
    std::optional<Outbox::Ticket> ticket;
    os::Mapping window;  ///< of the file, for a mapped read
    nvidia::Pinned pinned;
  };

  std::byte* staging_of(const Slot& slot);
  Slot& free_slot();
  void wait(Slot& slot) const;
  CUstream stream();
  CUevent occupy(Slot& slot) const;
  void mark(Slot& slot);
  void post(Slot& slot, std::span<const StagedCopy> copies);

  OpenFile& file_;
  nvidia::Context context_;
  Outbox* outbox_;
  std::optional<nvidia::Current> current_;
  std::size_t slot_bytes_;
  bool sleeps_;
  std::optional<Staging> staging_;
  std::array<Slot, 2> slots_;
  std::size_t turn_ = 0;
  bool settled_ = true;
};

}  // namespace gpupath::io
