#include "cli/launched.hpp"

#include "toolchain/find.hpp"

namespace gpupath::cli {
namespace {

/// Empty where nothing could be built with NCCL, though running needs only the library.
std::vector<std::string> nccl_of_a_toolkit(const toolchain::Search& search) {
  try {
    return find_packages({"nccl"}, search, {}).runtime_paths;
  } catch (const Failure&) {
    return {};
  }
}

}  // namespace

void LaunchOptions::describe(Usage& usage) {
  usage.option("--leader", "HOST[:PORT]", "Where the job's first process listens (default: as the launcher says)",
               [this](const auto& text) { leader = cluster::parse_leader(text); });
}

std::optional<cluster::Launch> LaunchOptions::find() const {
  auto launch = cluster::find_launch();
  if (!launch || launch->ranks < 2) return std::nullopt;
  if (leader) launch->leader = {leader->hosts, leader->port > 0 ? leader->port : launch->leader.port};
  return launch;
}

cluster::MemberSettings member_settings(const GpuOptions& gpus, bool on_host) {
  return {.on_host = on_host,
          .nccl_folders = on_host ? std::vector<std::string>{} : nccl_folders(),
          .patience = gpus.patience,
          .discover = [&gpus, on_host](Report& report, os::Worker& worker) {
            run::discover_machine(report, worker, gpus.patience);
            if (!on_host) gpus.choose(report, worker);
          }};
}

std::vector<std::string> nccl_folders() {
  const toolchain::Search search = toolchain::search_from_environment();
  std::vector<std::string> folders = nccl_of_a_toolkit(search);
  auto places = toolchain::cuda_places(search);
  // A launcher may start the program of an environment that is not active.
  places.push_back({toolchain::real("/proc/self/exe").parent_path().parent_path()});
  for (const auto& folder : toolchain::nccl_wheel_folders(places)) toolchain::add_once(folders, folder.string());
  return folders;
}

}  // namespace gpupath::cli
