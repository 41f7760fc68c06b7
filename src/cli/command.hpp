#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/failure.hpp"
#include "base/os/job.hpp"

namespace gpupath::cli {

constexpr std::string_view purpose = "is my data taking the fast path into and between my GPUs, and if not, why?";
constexpr std::string_view exit_statuses =
    "0 pass or warn, 1 fault, 2 could not tell, 64 bad usage, 65 bad input,\n66 missing input, 74 I/O error.";

struct Argument {
  enum class Form { flag, option, repeated_option, positional, positionals };
  Form form;
  std::string names;
  std::string placeholder;
  std::string help;
  std::vector<std::string> choices;
  bool required = false;
  std::function<void(const std::string&)> take;
};

/// A command's help and arguments, as data that the parser, shell completion and the manual page read.
/// A `take` function may throw a usage Failure, to which the parser adds the option's name.
struct Usage {
  using Take = std::function<void(const std::string&)>;

  std::string summary;
  std::vector<std::string> examples;
  std::vector<Argument> arguments;
  /// All from the first positional on is another program's command line, options included.
  bool ends_with_command = false;

  void flag(std::string names, bool& value, std::string help);
  Argument& option(std::string names, std::string placeholder, std::string help, Take take);
  Argument& choice(std::string names, std::vector<std::string> choices, std::string help, Take take);
  Argument& positional(std::string name, std::string& value, std::string help);
  /// One or more, and everything after "--".
  Argument& positionals(std::string name, std::vector<std::string>& values, std::string help);
};

class Command {
 public:
  virtual ~Command() = default;
  virtual void describe(Usage& usage) = 0;
  virtual Exit run() = 0;
  /// What this command asks a worker to do.
  virtual std::vector<os::Job> jobs() const { return {}; }
};

struct NamedCommand {
  std::string name;
  std::unique_ptr<Command> command;
  Usage usage;
};

/// One for each file in commands/, described.
std::vector<NamedCommand> all_commands();

/// Fills in the command that the arguments name, `check` if they name none. Null after --help or --version.
Command* parse(std::vector<NamedCommand>& commands, std::vector<std::string> arguments);

/// What parse() was given.
const std::vector<std::string>& typed_arguments();

}  // namespace gpupath::cli
