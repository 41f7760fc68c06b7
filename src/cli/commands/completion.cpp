#include "cli/completion.hpp"

#include "cli/destination.hpp"

namespace gpupath::cli {
namespace {

class Completion : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Print a script that completes gpupath's commands in a shell";
    usage.examples = {"source <(gpupath completion bash)", "gpupath completion fish | source"};
    usage.positional("SHELL", shell_, "bash, zsh or fish").choices = {"bash", "zsh", "fish"};
  }

  Exit run() override {
    Destination().write(completion_script(shell_, all_commands()));
    return Exit::pass;
  }

  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> make_completion() { return std::make_unique<Completion>(); }

}  // namespace gpupath::cli
