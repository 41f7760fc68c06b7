// Why a GPU had no work. The host's time may only move, so no saving is claimed.
#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "judge/losses/losses.hpp"

namespace gpupath::judge {
namespace {

struct Advice {
  const char* brief;
  std::string whole;
};

Advice advice_for(const Trace& trace, const TracedIdle& idle) {
  constexpr double busy = 0.7;
  if (idle.drive_share >= 0.5)
    return {"read ahead, in other threads or processes",
            "read ahead in other threads or processes, or move the data to a faster drive"};
  if (idle.data_loader_share < 0.5) {
    if (idle.running_share >= 0.5)
      return {"do that work in advance, or on the GPU",
              "do that work in other processes, ahead of the step that needs it, or on the GPU"};
    return {"fetch what it waits for in advance", "fetch what that line waits for ahead of the step that needs it"};
  }
  if (idle.busiest_thread_load >= busy && idle.running_share < 0.5)
    return {
        "send fewer bytes: one thread handles each batch",
        "one thread handles every batch, so more workers gain nothing: send fewer bytes, such as uint8 that the GPU "
        "converts"};
  if (idle.children * idle.children_load >= busy * trace.cores)
    return {"make each sample cheaper: all cores are busy",
            "all cores are busy: prepare the samples beforehand, or decode and augment on the GPU"};
  return {"give the DataLoader more workers",
          fmt::format("raise the DataLoader's num_workers; this host has {}", counted(trace.cores, "core"))};
}

}  // namespace

Loss idle_loss(const Trace& trace, const TracedIdle& idle) {
  const char* doing = idle.drive_share >= 0.5 ? "waited for a drive" : idle.running_share >= 0.5 ? "computed" : "slept";
  const bool in_loader = idle.data_loader_share >= 0.5;
  std::string evidence =
      fmt::format("The GPU of {} had no work for {} of {}, in {}, while the thread that feeds it {}{}{}.", idle.process,
                  format_time(idle.seconds), format_time(idle.working_seconds), counted(idle.gaps, "gap"), doing,
                  in_loader ? " in a DataLoader" : "", at_sites(idle.sites));
  if (idle.busiest_thread && idle.busiest_thread_load >= 0.3)
    evidence += fmt::format(" The busiest other thread, {}, used {:.0f}% of a core.", *idle.busiest_thread,
                            100 * idle.busiest_thread_load);
  if (idle.children >= 0.5)
    evidence += fmt::format(" Its child processes, {:.0f} on average, each used {:.0f}% of a core.", idle.children,
                            100 * idle.children_load);
  Advice advice = advice_for(trace, idle);
  return {.kind = Loss::Kind::idle_gpu,
          .what = in_loader ? "GPU idle, for a DataLoader" : fmt::format("GPU idle, while the host {}", doing),
          .seconds = idle.seconds,
          .seconds_lost = idle.seconds,
          .at_most = true,
          .site = first_site(idle.sites),
          .fix = advice.brief,
          .finding = {.subjects = {idle.process}, .evidence = std::move(evidence), .fix = std::move(advice.whole)}};
}

}  // namespace gpupath::judge
