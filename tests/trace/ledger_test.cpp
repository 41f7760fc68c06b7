#include "trace/ledger/ledger.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/units.hpp"

namespace gpupath::trace {
namespace {

constexpr Nanos ms = millisecond;
constexpr int gpu_process = 10;

/// A made-up run, in which time passes only as it is told to.
class Run : public testing::Test {
 protected:
  Run() { ledger.add(gpu_process, Told{Status::cupti_watching}); }

  Span pass(Nanos length) {
    ledger.advance(time);
    time += length;
    return {time - length, time};
  }
  void kernel(Nanos length, bool is_nccls = false) { ledger.add(gpu_process, KernelsRan{pass(length), 1, is_nccls}); }
  void copy(Span call, Span on_gpu, std::uint64_t bytes, HostMemory memory = HostMemory::pageable) {
    ledger.add(gpu_process, CopyCalled{call, 0, 0, ++calls, 1});
    ledger.add(gpu_process, CopyRan{on_gpu, bytes, calls, the_host, 0, memory});
  }
  void host_work(Nanos length, const std::string& place, bool warming_up = false) {
    for (Nanos done = 0; done < length; done += 5 * ms) {
      const Span span = pass(5 * ms);
      ledger.add(gpu_process,
                 Sample{.span = {span.start - ms, span.end - ms}, .place = place, .warming_up = warming_up});
    }
  }
  void name(std::uint64_t file, const std::string& path) {
    FileNamed named{file, GiB, ReadBy::calls};
    path.copy(named.path.data(), path.size());
    ledger.name_file(named);
  }
  Trace finish() { return ledger.finish(time); }

  Nanos time = 1000 * second;
  Ledger ledger{time};
  std::uint32_t calls = 0;
};

TEST_F(Run, APythonThatIsNotKnownIsNamed) {
  ledger.locate(gpu_process, Located{.python = {1, {15, true}}}, "train.py:3");
  ledger.locate(gpu_process, Located{.python = {0, {98, false}}}, "main");
  ledger.locate(gpu_process, Located{.python = {1, {99, false}}}, "main");
  const Trace trace = finish();
  ASSERT_EQ(trace.gaps.size(), 1);
  EXPECT_TRUE(trace.gaps[0].why.ends_with("Python 3.99"));
}

TEST_F(Run, CollectivesThatAreLeftOutAreSaidToBe) {
  for (int pid = 100; pid < 1200; ++pid) ledger.add(pid, CollectiveRan{1, MiB, ms, 1, 0, 2, 1, 0});
  const Trace trace = finish();
  ASSERT_EQ(trace.gaps.size(), 1);
  EXPECT_EQ(trace.gaps[0].what, "some collectives");
}

TEST_F(Run, ACopyBetweenKernelsIsWaitedFor) {
  for (int step = 0; step < 100; ++step) {
    const Span span = pass(20 * ms);
    copy(span, span, 64 * MiB);
    kernel(5 * ms);
  }
  const TracedCopies row = finish().copies.at(0);
  EXPECT_EQ(row.bytes, 6400 * MiB);
  EXPECT_NEAR(row.seconds, 2, 1e-6);
  EXPECT_NEAR(row.waited_seconds, 2, 1e-6);
}

TEST_F(Run, ACopyBesideKernelsIsNot) {
  for (int step = 0; step < 100; ++step) {
    copy({time, time + 20 * ms}, {time, time + 20 * ms}, 64 * MiB);
    kernel(25 * ms);
  }
  EXPECT_NEAR(finish().copies.at(0).waited_seconds, 0, 1e-6);
}

TEST_F(Run, FetchingTheLossIsNotBlamedForTheKernelsBeforeIt) {
  for (int step = 0; step < 100; ++step) {
    const Nanos start = time;
    for (int i = 0; i < 100; ++i) {
      kernel(80 * microsecond);
      pass(20 * microsecond);
    }
    const Span on_gpu = pass(2 * microsecond);
    copy({start, start + 5 * microsecond}, on_gpu, 4, HostMemory::pinned);
    ledger.add(gpu_process, WaitedForGpu{{start + 6 * microsecond, time}, calls, 1});
  }
  const TracedCopies row = finish().copies.at(0);
  EXPECT_TRUE(row.small);
  EXPECT_NEAR(row.waited_seconds, 100 * 52e-6, 1e-5);
}

TEST_F(Run, UnseenKernelsAreTakenToBeLikeThoseSeen) {
  for (int step = 0; step < 10; ++step) {
    kernel(100 * ms);
    const Span span = pass(900 * ms);
    ledger.add(gpu_process, KernelsUnseen{span});
    copy(span, span, GiB);
  }
  EXPECT_NEAR(finish().copies.at(0).waited_seconds, 0, 1e-6);
}

TEST_F(Run, ThreadsAndProcessesThatReadSideBySideCountOnce) {
  name(1, "/m/a.bin");
  name(2, "/m/b.bin");
  const Span together = pass(second);
  for (int thread = 1; thread <= 4; ++thread) ledger.add(20 + thread % 2, FileRead{together, 1, GiB, 0, thread});
  ledger.add(30, FileRead{pass(second), 2, GiB, 1 << 20, 5});
  const TracedReads row = finish().reads.at(0);
  EXPECT_EQ(std::tuple(row.files, row.bytes, row.drive_bytes, row.into_gpu), std::tuple(2U, 5 * GiB, GiB, false));
  EXPECT_NEAR(row.waited_seconds, 2, 1e-6);
  EXPECT_NEAR(row.threads, 2.5, 1e-6);
}

TEST_F(Run, AWorkersReadsBehindABusyGpuCostNothing) {
  name(1, "/data/shard.tar");
  ledger.add(20, FileRead{{time, time + 3 * second}, 1, GiB, 0, 20});
  kernel(3 * second);
  EXPECT_NEAR(finish().reads.at(0).waited_seconds, 0, 1e-6);
}

TEST_F(Run, GapsThatComeBackAreStarvationThroughALongRun) {
  for (int step = 0; step < 2000; ++step) {
    kernel(10 * ms);
    host_work(40 * ms, "train.py:9");
  }
  kernel(10 * ms);
  const Trace trace = finish();
  EXPECT_NEAR(trace.idle.at(0).seconds, 80, 1);
  EXPECT_EQ(trace.idle[0].sites.at(0).place, "train.py:9");
  EXPECT_LE(trace.timeline.size(), 128U);
  EXPECT_NEAR(trace.timeline[3].kernels, 0.2, 0.02);
}

TEST_F(Run, WarmingUpCompilingACheckpointAndTheEndAreNot) {
  for (int step = 0; step < 1000; ++step) {
    kernel(2 * ms);
    if (step < 30) host_work(100 * ms, "train.py:20");
    if (step % 50 == 0) host_work(200 * ms, "train.py:21", true);
    if (step % 400 == 0) host_work(2 * second, "train.py:30");
  }
  host_work(5 * second, "train.py:40");
  EXPECT_TRUE(finish().idle.empty());
}

TEST_F(Run, AGpuThatIsOnlyLoadedIsNotStarved) {
  kernel(microsecond);
  for (int tensor = 0; tensor < 100; ++tensor) {
    host_work(20 * ms, "load.py:3");
    const Span span = pass(4 * ms);
    copy(span, span, 32 * MiB);
  }
  EXPECT_TRUE(finish().idle.empty());
}

TEST_F(Run, GapsSpentReadingAreTheFiles) {
  name(1, "/data/shard.tar");
  for (int step = 0; step < 50; ++step) {
    kernel(5 * ms);
    ledger.add(gpu_process, FileRead{{time, time + 95 * ms}, 1, MiB, 0, 1});
    host_work(95 * ms, "train.py:9");
  }
  const Trace trace = finish();
  EXPECT_NEAR(trace.reads.at(0).waited_seconds, 4.75, 0.01);
  EXPECT_LT(trace.idle.at(0).seconds, 0.3);
}

TEST_F(Run, CollectivesAreSummedInAFewStretchesHoweverMany) {
  for (std::uint32_t i = 0; i < 100'000; ++i)
    ledger.add(gpu_process, CollectiveRan{7, MiB, i % 2 == 0 ? ms : 9 * ms, i, 0, 2, 1, 0});
  kernel(second, true);
  const RankSeries series = finish().series.at(0);
  EXPECT_EQ(std::tuple(series.stretch, series.counts.size(), series.counts[1]), std::tuple(4096U, 25U, 4096U));
  EXPECT_NEAR(series.sizes.at(0).quick_bytes_per_second, 1000.0 * MiB, 30.0 * MiB);
  EXPECT_EQ(series.exposed_share, 1);
}

TEST_F(Run, NoOrderOfEventsLosesBytesOrWaitsLongerThanTheRun) {
  std::mt19937 random(16);
  const Nanos start = time;
  name(1, "/a");
  std::uint64_t bytes = 0;
  for (int i = 0; i < 20'000; ++i) {
    const Nanos from = pass(5 * ms).start - static_cast<Nanos>(random() % (2 * second));
    const Span span{from, from + static_cast<Nanos>(random() % (20 * ms))};
    const int pid = gpu_process + static_cast<int>(random() % 3);
    switch (random() % 5) {
      case 0: ledger.add(pid, KernelsRan{span, 1, random() % 2 == 0}); break;
      case 1: copy(span, span, i), bytes += i; break;
      case 2: ledger.add(pid, FileRead{span, 1, 1, 0, i}); break;
      case 3: ledger.add(pid, WaitedForGpu{span, calls, 1}); break;
      default: ledger.process_ended(pid + 1, time);
    }
  }
  const Trace trace = finish();
  EXPECT_EQ(trace.copies.at(0).bytes, bytes);
  EXPECT_LE(trace.copies[0].waited_seconds, trace.copies[0].seconds);
  EXPECT_LE(trace.reads.at(0).waited_seconds, std::min(trace.reads[0].seconds, seconds_in(time - start)));
  for (const Slice& slice : trace.timeline)
    EXPECT_LE(slice.kernels + slice.collectives + slice.copies + slice.reads, 1.003);
}

TEST(Activity, AgreesWithCountingEveryMoment) {
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    Activity activity;
    std::array<bool, 120> busy{};
    for (int i = 0; i < 8; ++i) {
      const auto start = static_cast<Nanos>(random() % 100);
      const Nanos end = start + 1 + static_cast<Nanos>(random() % 15);
      activity.add({start * ms, end * ms});
      std::fill(busy.begin() + start, busy.begin() + end, true);
    }
    EXPECT_EQ(activity.within({30 * ms, 90 * ms}), std::count(busy.begin() + 30, busy.begin() + 90, true) * ms);
  }
}

}  // namespace
}  // namespace gpupath::trace
