
#include "cli/command.hpp"
#include <fmt/core.h>
#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include "base/text.hpp"

extern "C" const char gpupath_commit[];

namespace gpupath::cli {

void Usage::flag(std::string names, bool& value, std::string help) {
  option(std::move(names), "", std::move(help), [&value](const std::string&) { value = true; }).form =
      Argument::Form::flag;
}

Argument& Usage::option(std::string names, std::string placeholder, std::string help, Take take) {
  return arguments.emplace_back(Argument{.form = Argument::Form::option,
                                         .names = std::move(names),
                                         .placeholder = std::move(placeholder),
                                         .help = std::move(help),
                                         .take = std::move(take)});
}

Argument& Usage::choice(std::string names, std::vector<std::string> choices, std::string help, Take take) {
  Argument& argument = option(std::move(names), join(choices, "|"), std::move(help), std::move(take));
  argument.choices = std::move(choices);
  return argument;
}

Argument& Usage::positional(std::string name, std::string& value, std::string help) {
  Argument& argument = option(std::move(name), "", std::move(help), [&value](const auto& text) { value = text; });
  argument.form = Argument::Form::positional;
  argument.required = true;
  return argument;
}

Argument& Usage::positionals(std::string name, std::vector<std::string>& values, std::string help) {
  Argument& argument =
      option(std::move(name), "", std::move(help), [&values](const auto& text) { values.push_back(text); });
  argument.form = Argument::Form::positionals;
  argument.required = true;
  return argument;
}

#define GPUPATH_COMMAND(name) std::unique_ptr<Command> make_##name();
#include "commands.inc"
#undef GPUPATH_COMMAND

std::vector<NamedCommand> all_commands() {
  std::vector<NamedCommand> commands;
#define GPUPATH_COMMAND(name) commands.push_back({#name, make_##name()});
#include "commands.inc"
#undef GPUPATH_COMMAND
  for (auto& named : commands) named.command->describe(named.usage);
  return commands;
}

namespace {

// CLI11 would take a file or a word such as [a,b] for a list, so it sees a mark before each opening bracket.
constexpr std::string_view shielded_bracket = "\x01[";

void take_one(const Argument& argument, std::string text) {
  if (text.starts_with(shielded_bracket)) text.erase(0, 1);
  try {
    if (!argument.choices.empty() && std::ranges::count(argument.choices, text) == 0) {
      throw Failure(Exit::usage, fmt::format("'{}' is not one of {}", text, join(argument.choices, ", ")));
    }
    argument.take(text);
  } catch (const Failure& failure) {
    throw Failure(failure.status(), fmt::format("{}: {}", argument.names, failure.what()));
  }
}

CLI::Option* declare(CLI::App& app, const Argument& argument) {
  using enum Argument::Form;
  if (argument.form == flag) return app.add_flag(argument.names, argument.help)->disable_flag_override();
  CLI::Option* added = app.add_option(argument.names, CLI::callback_t{}, argument.help);
  added->type_name(argument.placeholder)->required(argument.required);
  if (argument.form == option) added->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  if (argument.form == repeated_option) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (argument.form == positionals) added->expected(1, -1)->allow_extra_args();
  return added;
}

Command* parse_command(NamedCommand& named, const std::vector<std::string>& arguments) {
  const Usage& usage = named.usage;
  CLI::App app(usage.summary, "gpupath " + named.name);
  app.footer("Examples:\n  " + join(usage.examples, "\n  "));
  app.positionals_at_end(usage.ends_with_command);
  std::vector<CLI::Option*> options;
  for (const auto& argument : usage.arguments) options.push_back(declare(app, argument));
  std::vector<std::string> last_first(arguments.rbegin(), arguments.rend());
  for (auto& word : last_first) {
    if (word.starts_with('[')) word.replace(0, 1, shielded_bracket);
  }
  try {
    app.parse(last_first);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return nullptr;
  } catch (const CLI::ExtrasError&) {
    throw Failure(Exit::usage, fmt::format("{} does not take '{}'; see gpupath {} --help", named.name,
                                           join(app.remaining(), " "), named.name));
  } catch (const CLI::ParseError& error) {
    throw Failure(Exit::usage, fmt::format("{}; see gpupath {} --help", error.what(), named.name));
  }
  for (std::size_t i = 0; i < options.size(); ++i) {
    for (const auto& text : options[i]->results()) take_one(usage.arguments[i], text);
  }
  return named.command.get();
}

void print_overview(const std::vector<NamedCommand>& commands) {
  fmt::print("gpupath: {}\n\n", purpose);
  fmt::print("Usage: gpupath [COMMAND] [OPTIONS]      (the default is check)\n\nCommands:\n");
  for (const auto& named : commands) fmt::print("  {:12}{}\n", named.name, named.usage.summary);
  fmt::print("\ngpupath COMMAND --help gives its options and examples; gpupath --version gives the version.\n");
  fmt::print("Exit status: {}\n", exit_statuses);
}

[[noreturn]] void no_such_command(const std::string& name, const std::vector<NamedCommand>& commands) {
  std::vector<std::string> names;
  for (const auto& named : commands) names.push_back(named.name);
  std::error_code ignored;
  const auto advice = std::filesystem::is_regular_file(name, ignored)
                          ? "gpupath explain FILE diagnoses a saved file, and gpupath read FILE times its loading"
                          : "the commands are " + join(names, ", ");
  throw Failure(Exit::usage, fmt::format("there is no command '{}'; {}", name, advice));
}

std::vector<std::string> parsed_arguments;

}  // namespace

const std::vector<std::string>& typed_arguments() { return parsed_arguments; }

Command* parse(std::vector<NamedCommand>& commands, std::vector<std::string> arguments) {
  parsed_arguments = arguments;
  std::string name = arguments.empty() ? "" : arguments.front();
  if (name == "--version" || name == "version") {
    fmt::print("gpupath {} (commit {})\n", GPUPATH_VERSION, &gpupath_commit[0]);
    return nullptr;
  }
  if (name == "--help" || name == "-h" || name == "help") {
    if (arguments.size() == 1) {
      print_overview(commands);
      return nullptr;
    }
    std::swap(arguments[0], arguments[1]);
    arguments[1] = "--help";
    name = arguments[0];
  }
  if (arguments.empty() || name.starts_with('-')) {
    name = "check";
  } else {
    arguments.erase(arguments.begin());
  }
  const auto named = std::ranges::find(commands, name, &NamedCommand::name);
  if (named == commands.end()) no_such_command(name, commands);
  return parse_command(*named, arguments);
}

}  // namespace gpupath::cli
