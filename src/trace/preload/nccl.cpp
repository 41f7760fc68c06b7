// NCCL names its transports only in its INFO log. NCCL alone is told, through getenv, to write that log to a stream of
// ours, which saves it and passes on just what the user's own NCCL_DEBUG* variables ask for.
#include <dlfcn.h>
#include <strings.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "trace/preload/events.hpp"
#include "trace/preload/preload.hpp"

namespace gpupath::trace {
namespace {

/// NCCL opens this name, and gets our stream.
constexpr const char* our_stream = "/dev/null/gpupath-trace";

/// The kinds of message that the user asked for, as bits.
enum Kinds : unsigned { version = 1, warnings = 2, notices = 4, information = 8, details = 16, unheard_of = 32 };

struct Level {
  const char* name;
  unsigned alone;       ///< in NCCL_DEBUG_LEVELS
  unsigned with_lower;  ///< in NCCL_DEBUG
};
constexpr unsigned up_to_info = version | warnings | notices | information;
constexpr std::array<Level, 10> levels{{{"", 0, 0},
                                        {"NONE", 0, 0},
                                        {"OFF", 0, 0},
                                        {"VERSION", version, version},
                                        {"WARN", warnings, version | warnings},
                                        {"ATTN", notices, version | warnings | notices},
                                        {"INFO", information, up_to_info},
                                        {"ABORT", details, up_to_info | details},
                                        {"TRACE", details, up_to_info | details},
                                        {"ALL", up_to_info | details, ~0U}}};

/// A level that we do not know asks for everything: NCCL is then left to judge it, and no message is held back.
unsigned kinds_of(const char* word, std::size_t length, unsigned Level::* meaning) {
  for (const Level& level : levels) {
    if (std::strlen(level.name) == length && strncasecmp(level.name, word, length) == 0) return level.*meaning;
  }
  return ~0U;
}

unsigned users_level() {
  const char* named = real_getenv("NCCL_DEBUG");
  return named == nullptr ? 0 : kinds_of(named, std::strlen(named), &Level::with_lower);
}

unsigned users_kinds() {
  unsigned kinds = users_level();
  for (const char* rest = real_getenv("NCCL_DEBUG_LEVELS"); rest != nullptr && *rest != '\0';) {
    const std::size_t length = std::strcspn(rest, ", ");
    kinds |= kinds_of(rest, length, &Level::alone);
    rest += length + std::strspn(rest + length, ", ");
  }
  return kinds;
}

bool is_in_nccl(const void* address) {
  const char* library = library_at(address);
  if (library == nullptr) return false;
  const char* slash = std::strrchr(library, '/');
  return std::strncmp(slash == nullptr ? library : slash + 1, "libnccl.so", 10) == 0;
}

using Fopen = FILE* (*)(const char*, const char*);

Fopen next_fopen(std::atomic<Fopen>& found, const char* name) {
  if (found == nullptr) found = reinterpret_cast<Fopen>(real_dlsym(RTLD_NEXT, name));
  return found;
}

/// As NCCL does it: %h is the host's name up to its first dot, and %p the process.
FILE* open_users_file(const char* pattern) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  host[std::strcspn(host.data(), ".")] = '\0';
  std::array<char, PATH_MAX + 256> path{};
  for (int length = 0; *pattern != '\0' && length < PATH_MAX; ++pattern) {
    const char code = *pattern == '%' ? pattern[1] : '\0';
    if (code == 'h') {
      length += std::snprintf(&path[length], host.size(), "%s", host.data());
    } else if (code == 'p') {
      length += std::snprintf(&path[length], host.size(), "%d", getpid());
    } else {
      path[length++] = *pattern;
    }
    if (code == 'h' || code == 'p' || code == '%') ++pattern;
  }
  FILE* file = std::fopen(path.data(), "w");
  if (file != nullptr) setvbuf(file, nullptr, _IONBF, 0);
  return file;
}

struct Log {
  int saved = -1;
  FILE* users = nullptr;
  unsigned wanted = 0;
  unsigned last_kind = details;
  bool owes_blank_line = false;
} log;

/// Text without a level continues the message before.
unsigned kind_of(std::string_view message) {
  for (const auto& [mark, kind] : {std::pair{" NCCL INFO ", information},
                                   {" NCCL WARN ", warnings},
                                   {" NCCL ATTN ", notices},
                                   {" NCCL TRACE ", details},
                                   {" NCCL CALL ", details}}) {
    if (message.find(mark) != std::string_view::npos) return kind;
  }
  return log.last_kind;
}

/// NCCL writes one message at a time, though buffering by line may part a warning from the blank line before it.
ssize_t take_message(void* /*cookie*/, const char* data, std::size_t size) {
  const KeepErrno keep;
  if (write(log.saved, data, size) < 0) errno = 0;
  const std::string_view message(data, size);
  const bool after_blank_line = std::exchange(log.owes_blank_line, message == "\n");
  if (log.owes_blank_line) return 1;
  log.last_kind = kind_of(message);
  // We never ask for details, so any that come are the user's.
  std::size_t from = ((log.wanted | details) & log.last_kind) != 0 ? 0 : size;
  if (from == 0 && after_blank_line) std::fputc('\n', log.users);
  // The quieter levels print the version without the INFO prefix.
  const auto banner = message.find(" NCCL INFO NCCL version ");
  if (from == size && (log.wanted & version) != 0 && banner != std::string_view::npos) from = banner + 11;
  std::fwrite(data + from, 1, size - from, log.users);
  return static_cast<ssize_t>(size);
}

FILE* open_our_stream() {
  if (phase() != Phase::ended) send(Told{Status::nccl_asked});
  log.wanted = users_kinds();
  const char* pattern = (log.wanted & ~version) != 0 ? real_getenv("NCCL_DEBUG_FILE") : nullptr;
  log.users = pattern != nullptr ? open_users_file(pattern) : nullptr;
  if (log.users == nullptr) log.users = stdout;
  if (log.saved < 0) log.saved = make_trace_file(trace_log_prefix);
  return fopencookie(nullptr, "w", {nullptr, take_message, nullptr, nullptr});
}

bool is_our_stream(const char* path) { return path != nullptr && std::strcmp(path, our_stream) == 0; }

/// NCCL loads one profiler. The user's comes first, whether it is named or is there under NCCL's default name.
char* profiler_plugin(char* users) {
  if (phase() == Phase::ended) return users;
  const bool has_one = users != nullptr || dlopen("libnccl-profiler.so", RTLD_LAZY) != nullptr;
  dlerror();
  send(Told{has_one ? Status::nccl_yielded : Status::nccl_asked});
  return has_one ? users : const_cast<char*>(library_at(our_stream));
}

}  // namespace

char* nccl_variable(const char* name, const void* caller) {
  const bool is_profiler = std::strcmp(name, "NCCL_PROFILER_PLUGIN") == 0;
  if ((!is_profiler && std::strncmp(name, "NCCL_DEBUG", 10) != 0) || !is_in_nccl(caller)) return real_getenv(name);
  if (is_profiler) return profiler_plugin(real_getenv(name));
  if (std::strcmp(name, "NCCL_DEBUG_FILE") == 0) return const_cast<char*>(our_stream);
  const unsigned wanted = users_kinds();
  const bool needs_raising = (users_level() & information) == 0 && (wanted & unheard_of) == 0;
  if (needs_raising && std::strcmp(name, "NCCL_DEBUG") == 0) return const_cast<char*>("INFO");
  if ((wanted & (information | details)) == 0 && std::strcmp(name, "NCCL_DEBUG_SUBSYS") == 0) return nullptr;
  return real_getenv(name);
}

}  // namespace gpupath::trace

using namespace gpupath::trace;

GPUPATH_EXPORT FILE* fopen(const char* path, const char* mode) {
  static std::atomic<Fopen> next{nullptr};
  return is_our_stream(path) ? open_our_stream() : next_fopen(next, "fopen")(path, mode);
}

GPUPATH_EXPORT FILE* fopen64(const char* path, const char* mode) {
  static std::atomic<Fopen> next{nullptr};
  return is_our_stream(path) ? open_our_stream() : next_fopen(next, "fopen64")(path, mode);
}
