#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/destination.hpp"

namespace gpupath::cli {
namespace {

/// One line that troff prints as it stands.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\': line += "\\e"; break;
      case '-': line += "\\-"; break;
      case '\'': line += "\\(aq"; break;
      case '\n': line += ' '; break;
      default: line += c;
    }
  }
  return line;
}

std::string man_section(const NamedCommand& named) {
  std::string call = "gpupath " + named.name;
  std::string items;
  for (const auto& argument : named.usage.arguments) {
    if (!argument.names.starts_with('-')) {
      call += fmt::format(fmt::runtime(argument.required ? " {}{}" : " [{}{}]"), argument.names,
                          argument.form == Argument::Form::positionals ? "..." : "");
    }
    items += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(argument.names), roff(argument.placeholder),
                         roff(argument.help));
  }
  std::string section = fmt::format(".SS {}\n{}.\n{}.PP\n.EX\n", roff(call), roff(named.usage.summary), items);
  for (const auto& example : named.usage.examples) section += roff("$ " + example) + '\n';
  return section + ".EE\n";
}

class Man : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Print all of this help as a manual page";
    usage.examples = {"gpupath man | man -l -"};
  }

  Exit run() override {
    std::string page = fmt::format(
        "'\\\" -*- coding: UTF-8 -*-\n.TH GPUPATH 1 \"\" \"gpupath {}\"\n.ad l\n.nh\n.SH NAME\ngpupath \\- {}\n"
        ".SH SYNOPSIS\n\\fBgpupath\\fR [\\fICOMMAND\\fR] [\\fIOPTIONS\\fR]\n.PP\nThe default command is check.\n"
        ".SH COMMANDS\n",
        GPUPATH_VERSION, purpose);
    for (const auto& named : all_commands()) page += man_section(named);
    page += fmt::format(".SH EXIT STATUS\n{}\n.SH SEE ALSO\nThe manual, in share/doc/gpupath.\n", roff(exit_statuses));
    Destination().write(page);
    return Exit::pass;
  }
};

}  // namespace

std::unique_ptr<Command> make_man() { return std::make_unique<Man>(); }

}  // namespace gpupath::cli
