#include "trace/watch/feeder.hpp"

#include <fmt/core.h>

#include "trace/watch/places.hpp"

namespace gpupath::trace {

void Feeder::meet(const Located& located, const std::string& place) {
  if (located.during == Located::During::read) return;
  if (thread_ == 0) {
    thread_ = located.thread;
    python_ = located.python;
    if (python_.state != 0 && python::layout_of(python_.build) != nullptr) memory_ = open_process_file(pid_, "mem");
  }
  if (located.thread == thread_ && !place.empty()) last_call_ = place;
}

std::optional<Sample> Feeder::sample() {
  const auto status = thread_ == 0 ? std::nullopt : status_of(pid_, thread_);
  if (!status) {
    thread_ = 0;
    return std::nullopt;
  }
  const Nanos time = now();
  const python::Place place = python::place_of(python_, [&](std::uint64_t address, void* into, std::size_t size) {
    return pread(memory_.get(), into, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
  });
  // After a longer time than that, the whole job was stopped.
  const Nanos before = std::exchange(last_sample_, time);
  if (time - before > second) return std::nullopt;
  const bool is_native = !memory_.is_open() && !last_call_.empty();
  return Sample{.span = {before, time},
                .state = status->state,
                .place = is_native ? "near " + last_call_ : words_for(place),
                .in_data_loader = place.in_data_loader,
                .warming_up = place.warming_up,
                .helpers = helpers_};
}

void Feeder::look_at_helpers(const std::vector<int>& children) {
  const Nanos time = now();
  const double interval = seconds_in(time - std::exchange(helpers_seen_, time));
  const std::map<int, double> before = std::exchange(cpu_seconds_, {});
  const auto load_of = [&](int id, const TaskStatus& status) {
    cpu_seconds_[id] = status.cpu_seconds;
    return before.contains(id) ? (status.cpu_seconds - before.at(id)) / interval : 0;
  };
  helpers_ = {};
  for (const int thread : threads_of(pid_)) {
    const auto status = thread == thread_ ? std::nullopt : status_of(pid_, thread);
    const double load = status ? load_of(thread, *status) : 0;
    if (load > helpers_.busiest_thread_load) helpers_ = {fmt::format("{}[{}]", status->name, thread), load};
  }
  for (const int child : children) {
    const auto status = status_of(child);
    if (!status) continue;
    helpers_.children_load += load_of(child, *status);
    helpers_.children += before.contains(child) ? 1 : 0;
  }
  if (helpers_.children > 0) helpers_.children_load /= helpers_.children;
}

}  // namespace gpupath::trace
