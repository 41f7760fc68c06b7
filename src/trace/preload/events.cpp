#include "trace/preload/events.hpp"

#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "trace/preload/preload.hpp"

// Null unless the program is Python. Neither needs the interpreter's lock.
extern "C" __attribute__((weak, visibility("default"))) void* PyGILState_GetThisThreadState();
extern "C" __attribute__((weak, visibility("default"))) const char* Py_GetVersion();

namespace gpupath::trace {
namespace {

std::atomic<Channel*> channel{nullptr};
std::atomic<int> own_pid{0};
GPUPATH_PER_THREAD int own_thread = 0;
python::Build python_build{};

void introduce() {
  own_pid = getpid();
  own_thread = 0;
  if (phase() != Phase::ended) send(Started{getppid()});
}

python::Build own_python_build() {
  const char* text = Py_GetVersion != nullptr && PyGILState_GetThisThreadState != nullptr ? Py_GetVersion() : "";
  if (std::strncmp(text, "3.", 2) != 0) return {};
  return {static_cast<int>(std::strtol(text + 2, nullptr, 10)), std::strstr(text, "free-threading") != nullptr};
}

/// By system calls, which no wrapper sees and no thread is cancelled in.
python::Place python_place(const python::Thread& thread) {
  if (thread.state == 0) return {};
  const long memory = syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDONLY | O_CLOEXEC);
  if (memory < 0) return {};
  const auto place = python::place_of(thread, [&](std::uint64_t address, void* into, std::size_t size) {
    return syscall(SYS_pread64, memory, into, size, address) == static_cast<long>(size);
  });
  syscall(SYS_close, memory);
  return place;
}

}  // namespace

void attach(const char* path) {
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return;
  struct stat status{};
  void* memory = fstat(file, &status) == 0 && status.st_size == sizeof(Channel)
                     ? mmap(nullptr, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return;
  madvise(memory, sizeof(Channel), MADV_DONTDUMP);
  python_build = own_python_build();
  channel = static_cast<Channel*>(memory);
  pthread_atfork(nullptr, nullptr, introduce);
  introduce();
}

Phase phase() {
  const Channel* shared = channel;
  return shared == nullptr ? Phase::ended : shared->phase.load(std::memory_order_relaxed);
}

int thread_id() { return own_thread != 0 ? own_thread : own_thread = static_cast<int>(syscall(SYS_gettid)); }

void count_dropped(std::uint64_t events) { channel.load()->dropped += events; }

void send(const Event& event) {
  if (!channel.load()->events.push(own_pid, event)) count_dropped(1);
}

void send_note(const Note& note) {
  if (!channel.load()->notes.push(own_pid, note)) count_dropped(1);
}

void send_patiently(const Event& event) {
  // If gpupath is stopped or gone, only the first event waits.
  static std::atomic<bool> was_heard{true};
  for (int tries = was_heard ? 50 : 0; !channel.load()->events.push(own_pid, event); usleep(1000)) {
    if (tries-- > 0) continue;
    was_heard = false;
    return count_dropped(1);
  }
  was_heard.store(true, std::memory_order_relaxed);
}

void Locator::locate(Located::During during, std::uint64_t subject, const void* caller) {
  const Nanos start = now();
  Note note{std::in_place_type<Located>};
  Located& located = *std::get_if<Located>(&note);
  located.during = during;
  located.thread = thread_id();
  located.subject = subject;
  located.weight = spent_;
  if (python_build.minor_version != 0) {
    located.python = {reinterpret_cast<std::uint64_t>(PyGILState_GetThisThreadState()), python_build};
    located.place = python_place(located.python);
  }
  located.return_addresses[0] = reinterpret_cast<std::uint64_t>(caller);
  if (caller == nullptr && located.place.file[0] == '\0') {
    std::array<void*, std::tuple_size_v<decltype(located.return_addresses)>> stack{};
    backtrace(stack.data(), stack.size());
    std::memcpy(located.return_addresses.data(), stack.data(), sizeof stack);
  }
  send_note(note);
  spent_ = 0;
  price_ = std::min(100 * (now() - start), 50 * millisecond);
}

}  // namespace gpupath::trace
