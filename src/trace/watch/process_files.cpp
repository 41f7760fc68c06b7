#include "trace/watch/process_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>

#include "base/text.hpp"

namespace gpupath::trace {
namespace {

std::string small_file(const std::string& path) { return os::read_file(path, 1024).value_or(""); }

}  // namespace

std::optional<TaskStatus> status_of(int pid, int thread) {
  const std::string text =
      small_file(thread == 0 ? fmt::format("/proc/{}/stat", pid) : fmt::format("/proc/{}/task/{}/stat", pid, thread));
  // The name may hold anything, brackets too.
  const auto open = text.find('(');
  const auto close = text.rfind(") ");
  if (close == npos || open > close) return std::nullopt;
  const auto fields = split(std::string_view(text).substr(close + 2), ' ');
  if (fields.size() < 13 || fields[0] == "Z") return std::nullopt;
  const auto number = [&](std::size_t index) { return to_number<std::uint64_t>(fields[index]).value_or(0); };
  return TaskStatus{.name = text.substr(open + 1, close - open - 1),
                    .state = fields[0] == "R"   ? ThreadState::running
                             : fields[0] == "D" ? ThreadState::waiting_for_drive
                                                : ThreadState::sleeping,
                    .major_faults = number(9),
                    .cpu_seconds = static_cast<double>(number(11) + number(12)) / sysconf(_SC_CLK_TCK)};
}

std::vector<int> threads_of(int pid) {
  std::vector<int> threads;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/task", pid), error), end; !error && entry != end;
       entry.increment(error)) {
    if (const auto thread = to_number<int>(entry->path().filename().native())) threads.push_back(*thread);
  }
  return threads;
}

std::uint64_t drive_bytes_of(int pid) {
  constexpr std::string_view key = "read_bytes: ";
  const std::string text = small_file(fmt::format("/proc/{}/io", pid));
  for (const auto line : split(text, '\n')) {
    if (line.starts_with(key)) return to_number<std::uint64_t>(line.substr(key.size())).value_or(0);
  }
  return 0;
}

std::optional<int> numa_node_at(int pid, std::uint64_t address) {
  // With no nodes to move to, it only tells.
  int node = -1;
  const bool told = syscall(SYS_move_pages, pid, 1UL, &address, nullptr, &node, 0) == 0 && node >= 0;
  return told ? std::optional(node) : std::nullopt;
}

os::Descriptor open_process_file(int pid, const char* name) {
  return os::Descriptor(open(fmt::format("/proc/{}/{}", pid, name).c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace gpupath::trace
