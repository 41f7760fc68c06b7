#include "toolchain/subprocess.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <optional>
#include <thread>

namespace gpupath::toolchain {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::size_t most_output = 1 << 20;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

int spawn(pid_t& pid, std::vector<std::string>& command, std::vector<std::string>& settings, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawn(&pid, command.at(0).c_str(), &actions, &attributes, pointers_to(command).data(),
                                pointers_to(settings).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

std::string read_until(int descriptor, Clock::time_point deadline) {
  std::string text;
  for (auto now = Clock::now(); now < deadline; now = Clock::now()) {
    pollfd wanted{.fd = descriptor, .events = POLLIN};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now);
    if (poll(&wanted, 1, static_cast<int>(left.count())) <= 0) continue;
    std::array<char, 4096> buffer{};
    const auto count = read(descriptor, buffer.data(), buffer.size());
    if (count <= 0) break;
    if (text.size() < most_output) text.append(buffer.data(), count);
  }
  return text;
}

std::optional<int> wait_until(pid_t pid, Clock::time_point deadline) {
  do {
    if (int status = 0; waitpid(pid, &status, WNOHANG) != 0) return status;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  } while (Clock::now() < deadline);
  return std::nullopt;
}

}  // namespace

Outcome run_program(std::vector<std::string> command, const std::map<std::string, std::string>& environment,
                    double seconds) {
  const auto deadline = Clock::now() + std::chrono::milliseconds(static_cast<long>(seconds * 1000));
  std::vector<std::string> settings;
  for (const auto& [name, value] : environment) settings.push_back(name + '=' + value);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {.output = std::strerror(errno)};
  pid_t pid = 0;
  const int error = spawn(pid, command, settings, ends[1]);
  close(ends[1]);
  const std::string output = read_until(ends[0], deadline);
  close(ends[0]);
  if (error != 0) return {.output = fmt::format("cannot start {}: {}", command[0], std::strerror(error))};

  const auto status = wait_until(pid, deadline);
  if (!status) {
    kill(-pid, SIGKILL);
    wait_until(pid, Clock::now() + std::chrono::seconds(1));
    return {.output = fmt::format("{}{} did not finish within {:g} s", output, command[0], seconds)};
  }
  if (WIFSIGNALED(*status)) return {.output = output + strsignal(WTERMSIG(*status))};
  return {WEXITSTATUS(*status), output};
}

}  // namespace gpupath::toolchain
