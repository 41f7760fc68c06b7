#include <fmt/core.h>

#include "base/json/json.hpp"
#include "base/os/worker.hpp"
#include "base/text.hpp"
#include "cli/destination.hpp"
#include "model/report.hpp"
#include "nvidia/driver_facts.hpp"
#include "toolchain/find.hpp"
#include "toolchain/formats.hpp"
#include "toolchain/packages.hpp"
#include "toolchain/trial.hpp"

namespace gpupath::cli {
namespace {

constexpr os::Job driver_job{"driver-facts",
                             [](std::string_view, const os::Emit& emit) { emit(to_json(nvidia::driver_facts())); }};

Machine ask_driver(double patience) {
  Machine machine{.cuda = Unknown{Why::timed_out}};
  os::Worker().run(driver_job.name, "", patience, [&](auto message) { machine = from_json<Machine>(message); });
  return machine;
}

class Flags : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Find CUDA and OpenCV, and print the flags that a build needs";
    usage.examples = {"gpupath flags cuda opencv --verify", "g++ main.cpp $(gpupath flags --cflags --libs cublas)",
                      "gpupath flags cuda opencv --format make --output flags.mk"};
    usage.positionals("PACKAGE", packages_, join(toolchain::package_names(), ", "));
    usage.flag("--cflags", cflags_, "Print the compiler's flags, as pkg-config does");
    usage.flag("--libs", libs_, "Print the linker's flags, as pkg-config does");
    usage.choice("--format", {"text", "json", "make", "cmake"}, "The output's form (default: text)",
                 [this](const auto& text) { format_ = text; });
    usage
        .option("--prefix", "DIR", "Search only there; may be repeated",
                [this](const auto& text) {
                  if (!toolchain::is_folder(text)) throw Failure(Exit::missing_input, "'" + text + "' is not a folder");
                  search_.prefixes.push_back(toolchain::tidy(text));
                })
        .form = Argument::Form::repeated_option;
    usage.flag("--verify", verify_, "Also run the tiny program that tests the flags");
    destination_.describe(usage);
  }

  Exit run() override {
    if ((cflags_ || libs_) && format_ != "text") {
      throw Failure(Exit::usage, "--cflags and --libs print bare flags; leave out either them or --format");
    }
    // Waking an idle driver can take many seconds, and only --verify may take that long.
    const Machine machine = ask_driver(verify_ ? 30 : 0.7);
    toolchain::Build build = toolchain::find_packages(packages_, search_, machine);
    // A verdict rests on a real build. Flags that a build asks for give no verdict, and should come at once.
    const bool for_a_build = cflags_ || libs_ || format_ == "make" || format_ == "cmake";
    using enum toolchain::Trial;
    try_build(build, search_, verify_ ? build_and_run : for_a_build ? build_if_in_doubt : build_only);
    destination_.write(render(build));

    for (const auto& note : for_a_build ? build.unheeded : toolchain::Words{}) {
      fmt::print(stderr, "gpupath: {}\n", printable(note));
    }
    for (const Finding& finding : for_a_build ? build.findings : Findings{}) {
      fmt::print(stderr, "gpupath: {}: {} Fix: {}\n", finding.id, printable(finding.evidence), printable(finding.fix));
    }
    // The flags are right in spite of a mismatch, and the program may be meant for another machine.
    return for_a_build && !verify_ ? Exit::pass : exit_status(verdict_of(build));
  }

  std::string render(const toolchain::Build& build) const {
    if (cflags_ || libs_) return as_flags(build, cflags_, libs_);
    if (format_ == "make") return as_make(build);
    if (format_ == "cmake") return as_cmake(build);
    return format_ == "json" ? as_json(build) : as_text(build, destination_.terminal());
  }

  std::vector<os::Job> jobs() const override { return {driver_job}; }

  std::vector<std::string> packages_;
  toolchain::Search search_ = toolchain::search_from_environment();
  std::string format_ = "text";
  bool cflags_ = false;
  bool libs_ = false;
  bool verify_ = false;
  Destination destination_;
};

}  // namespace

std::unique_ptr<Command> make_flags() { return std::make_unique<Flags>(); }

}  // namespace gpupath::cli
