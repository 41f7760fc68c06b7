#include "cli/output.hpp"
#include "cli/system_options.hpp"
#include "import/files.hpp"
#include "judge/judge.hpp"

namespace gpupath::cli {
namespace {

class Explain : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Diagnose a machine or a job from logs, other tools' output or saved reports";
    usage.examples = {"gpupath explain slurm-1234.out dmesg.txt", "nvidia-smi topo -m | gpupath explain -",
                      "gpupath explain topo.txt p2p.txt lspci.txt",
                      "gpupath explain all_reduce.log --gpu-model H100 --network 3200Gb/s",
                      "gpupath explain report.json"};
    usage.positionals("FILE", paths_,
                      "Files in any known format, plain or in gzip, or folders of them; - is standard input");
    system_.describe(usage);
    output_.offer_hosts();
    output_.describe(usage);
  }

  Exit run() override {
    const auto files = import::files_under(paths_);
    output_.spare(files);
    Report report = import::read_files(files);
    system_.apply(report);
    judge::judge(report);
    return output_.write(std::move(report));
  }

  std::vector<std::string> paths_;
  SystemOptions system_;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> make_explain() { return std::make_unique<Explain>(); }

}  // namespace gpupath::cli
