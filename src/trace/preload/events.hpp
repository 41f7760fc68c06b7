#pragma once
// The process's end of the channel to gpupath. All of it is safe in a signal handler and in a forked child.

#include "trace/channel.hpp"

/// For state that a wrapper of libc needs: other thread-local memory may be allocated on first use.
#define GPUPATH_PER_THREAD thread_local __attribute__((tls_model("initial-exec")))

namespace gpupath::trace {

/// Maps the channel, if it is there.
void attach(const char* path);
/// "ended" without a channel.
Phase phase();
int thread_id();

void send(const Event& event);
void send_note(const Note& note);
/// For a thread that the program does not wait for: it waits a little for room.
void send_patiently(const Event& event);
void count_dropped(std::uint64_t events);

/// Says where in the program the calling thread is, as often as costs a hundredth of the time in some kind of call.
class Locator {
 public:
  /// The first call is always due.
  bool is_due_after(Nanos spent) { return (spent_ += spent) >= price_; }
  /// With no `caller`, the native stack is unwound, which takes the loader's lock.
  void locate(Located::During during, std::uint64_t subject, const void* caller);

 private:
  Nanos spent_ = 0;
  Nanos price_ = 0;
};

}  // namespace gpupath::trace
