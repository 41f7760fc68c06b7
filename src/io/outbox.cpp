#include "io/outbox.hpp"

#include "io/pacing.hpp"

namespace gpupath::io {

Outbox::Outbox(nvidia::Context context, CUdevice device, unsigned threads)
    : driver_(*context.driver), stream_(nvidia::make_stream(context)), threads_(threads), batch_(driver_, device) {}

Outbox::Ticket Outbox::post(std::span<const StagedCopy> copies, CUevent copied) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [to, from, size] : copies) {
    batch_.add(to, from, size);
    bytes_ += size;
  }
  events_.push_back(copied);
  const Ticket ticket = open_;
  if (!batch_.takes_one_call() || is_worth_a_call(events_.size(), bytes_, threads_)) send_all();
  return ticket;
}

void Outbox::send(Ticket ticket) {
  if (ticket != open_) return;
  const std::scoped_lock lock(mutex_);
  if (ticket == open_) send_all();
}

void Outbox::abandon() noexcept {
  const std::scoped_lock lock(mutex_);
  batch_.clear();
  events_.clear();
  driver_.stream_synchronize.unchecked(stream());
}

void Outbox::send_all() {
  batch_.send(stream());
  for (CUevent event : events_) driver_.event_record(event, stream());
  events_.clear();
  bytes_ = 0;
  ++open_;
}

}  // namespace gpupath::io
