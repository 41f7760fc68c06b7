#include "io/lane.hpp"

#include <cstring>

namespace gpupath::io {
namespace {

CUdeviceptr on_device(const std::byte* buffer) { return reinterpret_cast<CUdeviceptr>(buffer); }

}  // namespace

Lane::Lane(OpenFile& file, nvidia::Context context, Outbox* outbox, std::size_t slot_bytes, bool sleeps)
    : file_(file), context_(context), outbox_(outbox), slot_bytes_(slot_bytes), sleeps_(sleeps) {
  if (context.handle != nullptr) current_.emplace(context);
}

Lane::~Lane() {
  if (!settled_) outbox_->abandon();
}

std::uint64_t Lane::read(const Piece& piece, bool directly) {
  if (!current_ && (!directly || is_aligned(piece.buffer, piece.offset, piece.size))) {
    return file_.read(piece.buffer, piece.size, piece.size, piece.offset, directly);
  }
  std::uint64_t calls = 0;
  for (std::size_t done = 0; done < piece.size; done += slot_bytes_) {
    const Piece chunk = piece.slice(done, slot_bytes_);
    Slot& slot = free_slot();
    std::byte* staged = staging_of(slot);
    // O_DIRECT takes whole blocks, so it reads a little more at each end.
    const std::size_t lead = directly ? chunk.offset % block_size : 0;
    const std::size_t needed = lead + chunk.size;
    calls +=
        file_.read(staged, directly ? round_up(needed, block_size) : needed, needed, chunk.offset - lead, directly);
    if (current_) {
      post(slot, std::array{StagedCopy{chunk.buffer, staged + lead, chunk.size}});
    } else {
      std::memcpy(chunk.buffer, staged + lead, chunk.size);
    }
  }
  return calls;
}

std::uint64_t Lane::read_together(std::span<const Part> parts) {
  Slot& slot = free_slot();
  std::byte* staged = staging_of(slot);
  // Parts that lie side by side on the GPU are moved together in the slot, and take one copy.
  std::vector<StagedCopy> copies;
  const Part* leader = nullptr;
  std::byte* filled = nullptr;
  std::uint64_t calls = 0;
  for (auto first = parts.begin(); first != parts.end();) {
    auto last = first;
    while (last + 1 != parts.end() && gap_to_read_through(*last, *(last + 1))) ++last;
    const std::size_t size = last->offset + last->size - first->offset;
    calls += file_.read(staged, size, size, first->offset, false);
    for (const Part& part : std::span(first, last + 1)) {
      std::byte* const from = staged + (part.offset - first->offset);
      if (!current_) {
        std::memcpy(part.buffer, from, part.size);
      } else if (leader != nullptr && part.buffer == leader->buffer + copies.back().size &&
                 leader->location.holds(part.buffer, part.size)) {
        if (from != filled) std::memmove(filled, from, part.size);
        filled += part.size;
        copies.back().size += part.size;
      } else {
        leader = &part;
        filled = from + part.size;
        copies.push_back({part.buffer, from, part.size});
      }
    }
    staged += size;
    first = last + 1;
  }
  if (current_) post(slot, copies);
  return calls;
}

bool Lane::read_mapped(const Piece& piece) {
  const std::size_t lead = piece.offset % os::page_size();
  const std::size_t size = round_up(lead + piece.size, os::page_size());
  os::Mapping window = os::map_file(file_.buffered(), piece.offset - lead, size);
  if (!window) return false;
  nvidia::Pinned pinned;
  try {
    pinned = {context_, window.get(), size, CU_MEMHOSTREGISTER_READ_ONLY};
  } catch (const nvidia::CudaError&) {
    return false;
  }
  Slot& slot = free_slot();
  std::swap(slot.window, window);
  std::swap(slot.pinned, pinned);
  pinned = {};  // unpinning waits for the GPU's copies, so it comes before the next one
  context_.driver->copy_to_device(on_device(piece.buffer), slot.window.get() + lead, piece.size, stream());
  mark(slot);
  return true;
}

std::uint64_t Lane::write(const Piece& piece, bool directly) {
  if (!current_) return file_.write(piece.buffer, piece.size, piece.offset, directly);
  std::uint64_t calls = 0;
  for (std::size_t done = 0; done < piece.size; done += slot_bytes_) {
    const Piece chunk = piece.slice(done, slot_bytes_);
    Slot& slot = free_slot();
    std::byte* staged = staging_of(slot);
    context_.driver->copy_to_host(staged, on_device(chunk.buffer), chunk.size, stream());
    mark(slot);
    wait(slot);
    calls += file_.write(staged, chunk.size, chunk.offset, directly);
  }
  return calls;
}

void Lane::finish() {
  for (Slot& slot : slots_) wait(slot);
  settled_ = true;
}

std::byte* Lane::staging_of(const Slot& slot) {
  if (!staging_) staging_.emplace(slot_bytes_, context_);
  return staging_->slot(&slot - slots_.data());
}

Lane::Slot& Lane::free_slot() {
  Slot& slot = slots_.at(turn_++ % slots_.size());
  wait(slot);
  return slot;
}

void Lane::wait(Slot& slot) const {
  if (const auto ticket = std::exchange(slot.ticket, {})) outbox_->send(*ticket);
  if (slot.busy) context_.driver->event_synchronize(slot.copied.get());
  slot.busy = false;
}

/// For work that is about to be queued.
CUstream Lane::stream() {
  settled_ = false;
  return outbox_->stream();
}

/// The event that frees the slot again.
CUevent Lane::occupy(Slot& slot) const {
  if (!slot.copied) {
    slot.copied = nvidia::make_event(context_, CU_EVENT_DISABLE_TIMING | (sleeps_ ? CU_EVENT_BLOCKING_SYNC : 0));
  }
  slot.busy = true;
  return slot.copied.get();
}

void Lane::mark(Slot& slot) { context_.driver->event_record(occupy(slot), stream()); }

void Lane::post(Slot& slot, std::span<const StagedCopy> copies) {
  settled_ = false;
  slot.ticket = outbox_->post(copies, occupy(slot));
}

}  // namespace gpupath::io
