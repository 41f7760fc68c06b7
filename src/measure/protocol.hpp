#pragma once
// What the probes' kernels do, written once for GPU threads and CPU threads. A `Lane` is one thread of a team:
//   index(), count()       its place in the team
//   load(), store()        a relaxed 8-byte access at system scope
//   any(flag)              a barrier for the team that tells whether any lane raised its flag
//   cycles()               a fine clock of unknown rate
//   nanoseconds()          a coarse clock of known rate
//   pause(), sleep()       what to do between polls, and to let time pass

#include <cstdint>

#ifdef __CUDACC__
#define GPUPATH_PORTABLE __device__ __forceinline__
#else
#define GPUPATH_PORTABLE inline
#endif

namespace gpupath::measure {

/// Word `index` of test data. It differs for every seed, and within a buffer for every index.
GPUPATH_PORTABLE std::uint64_t pattern(std::uint64_t seed, std::uint64_t index) {
  return seed * 0xd1342543de82ef95 + index * 0x9e3779b97f4a7c15 + 1;
}

struct PatternArguments {
  std::uint64_t* words;
  std::uint64_t count;
  std::uint64_t seed;
  unsigned long long* wrong;  ///< the check adds the number of wrong words here
};

/// How many 16-byte loads each thread of the copy kernel keeps in flight.
inline constexpr unsigned copy_depth = 4;

struct CopyArguments {
  void* to;
  const void* from;
  std::uint64_t bytes;  ///< a multiple of 16
};

/// Holds a stream until the host has queued all the timed work behind it.
struct GateArguments {
  const std::uint64_t* flag;
  std::uint64_t opens_at;
  std::uint64_t patience_nanoseconds;
};

/// Gives the first value of `word` that is not `stale`, or `stale` itself once patience runs out.
template <class Lane>
GPUPATH_PORTABLE std::uint64_t await_change(Lane& lane, const std::uint64_t* word, std::uint64_t stale,
                                            std::uint64_t patience_nanoseconds) {
  // Reading the coarse clock is slow, so a short wait never does.
  constexpr int polls_between_looks = 256;
  for (std::uint64_t deadline = 0;;) {
    for (int poll = 0; poll < polls_between_looks; ++poll) {
      if (const std::uint64_t seen = lane.load(word); seen != stale) return seen;
      lane.pause();
    }
    const std::uint64_t now = lane.nanoseconds();
    if (deadline == 0) deadline = now + patience_nanoseconds;
    if (now > deadline) return stale;
  }
}

template <class Lane>
GPUPATH_PORTABLE void wait_at_gate(Lane& lane, const GateArguments& gate) {
  await_change(lane, gate.flag, gate.opens_at - 1, gate.patience_nanoseconds);
}

enum class Rally : std::uint32_t { not_run, finished, silence, wrong_data };

struct PingPongResult {
  Rally rally;
  double nanoseconds_per_cycle;
};

/// Each end polls its own memory and writes the other's.
struct PingPongEnd {
  const std::uint64_t* inbox;  ///< zeroed beforehand
  std::uint64_t* outbox;
  std::uint32_t* cycles;  ///< receives the timed round trips; null at the end that only answers
  PingPongResult* result;
};

struct PingPongArguments {
  PingPongEnd ends[2];  ///< one for each block of the launch
  std::uint32_t words;
  /// Latency depends on the address, so successive messages go to different slots. The first lap is a warm-up.
  std::uint32_t slots;
  std::uint32_t slot_stride_words;
  std::uint32_t iterations;
  std::uint64_t patience_nanoseconds;
};

/// Every word of a message carries its sequence number, so it is payload, flag and check in one, and needs no fence.
template <class Lane>
GPUPATH_PORTABLE void ping_pong(Lane& lane, const PingPongArguments& game, const PingPongEnd& end) {
  const bool serves = end.cycles != nullptr;
  const std::uint64_t first_cycle = lane.cycles();
  const std::uint64_t first_nanosecond = lane.nanoseconds();
  bool silence = false;
  bool wrong = false;

  for (std::uint32_t turn = 0, slot = 0; turn < game.slots + game.iterations; ++turn) {
    const std::uint64_t offset = std::uint64_t{slot} * game.slot_stride_words;
    slot = slot + 1 == game.slots ? 0 : slot + 1;
    const auto send = [&] {
      for (std::uint32_t i = lane.index(); i < game.words; i += lane.count()) {
        lane.store(end.outbox + offset + i, pattern(turn, i));
      }
    };

    const std::uint64_t start = lane.cycles();
    if (serves) send();
    for (std::uint32_t i = lane.index(); i < game.words && !silence && !wrong; i += lane.count()) {
      const std::uint64_t stale = turn < game.slots ? 0 : pattern(turn - game.slots, i);
      const std::uint64_t seen = await_change(lane, end.inbox + offset + i, stale, game.patience_nanoseconds);
      silence = seen == stale;
      wrong = !silence && seen != pattern(turn, i);
    }
    if (lane.any(silence || wrong)) break;
    if (!serves) {
      send();
    } else if (const std::uint64_t stop = lane.cycles(); turn >= game.slots && lane.index() == 0) {
      end.cycles[turn - game.slots] = static_cast<std::uint32_t>(stop - start);
    }
  }

  const Rally rally = lane.any(wrong) ? Rally::wrong_data : lane.any(silence) ? Rally::silence : Rally::finished;
  if (lane.index() != 0) return;
  // The coarse clock ticks once a microsecond on some GPUs, so the calibration needs a long enough span.
  constexpr std::uint64_t shortest_span = 200'000;
  while (lane.nanoseconds() - first_nanosecond < shortest_span) lane.sleep();
  const auto span = static_cast<double>(lane.nanoseconds() - first_nanosecond);
  *end.result = {rally, span / static_cast<double>(lane.cycles() - first_cycle)};
}

}  // namespace gpupath::measure
