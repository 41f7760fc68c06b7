#include "cli/command.hpp"

namespace gpupath::cli {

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

}  // namespace gpupath::cli
