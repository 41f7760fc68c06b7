#include "io/outbox.hpp"

#include <algorithm>

#include "support.hpp"

namespace gpupath::test {
namespace {

constexpr unsigned thread_count = 16;

class Outbox : public testing::Test {
 protected:
  void SetUp() override {
    if (!nvidia::CopyBatch(*context.driver, 0).takes_one_call()) GTEST_SKIP() << "the driver takes no batch of copies";
  }

  io::Outbox::Ticket post(std::size_t size) {
    events.push_back(nvidia::make_event(context));
    const io::StagedCopy copy{reinterpret_cast<std::byte*>(buffer.data()) + posted,
                              reinterpret_cast<const std::byte*>(source.data()), size};
    posted += size;
    return outbox.post({&copy, 1}, events.back().get());
  }

  std::size_t arrived() {
    context.driver->stream_synchronize(outbox.stream());
    return std::ranges::count(buffer.content(), source.front());
  }

  const nvidia::Context context = gpu();
  const nvidia::Current current{context};
  Bytes source = Bytes(4 * MiB, 7);
  const nvidia::Pinned pinned{context, source.data(), source.size()};
  const Buffer buffer{0, 4 * MiB};
  io::Outbox outbox{context, 0, thread_count};
  std::vector<nvidia::Event> events;
  std::size_t posted = 0;
};

TEST_F(Outbox, SlotsWaitUntilAQuarterOfTheThreadsHaveOne) {
  for (unsigned slot = 1; slot < thread_count / 4; ++slot) post(KiB);
  EXPECT_EQ(arrived(), 0U);
  post(KiB);
  EXPECT_EQ(arrived(), posted);
}

TEST_F(Outbox, ALargeSlotGoesAlone) {
  post(4 * MiB);
  EXPECT_EQ(arrived(), posted);
}

TEST_F(Outbox, ATicketSendsItsOwnCallAndNoLaterOne) {
  const auto ticket = post(KiB);
  post(KiB);
  outbox.send(ticket);
  EXPECT_EQ(arrived(), 2 * KiB);
  const auto later = post(KiB);
  outbox.send(ticket);
  EXPECT_EQ(arrived(), 2 * KiB);
  outbox.send(later);
  EXPECT_EQ(arrived(), 3 * KiB);
}

TEST_F(Outbox, WhatWasAbandonedIsNeverCopied) {
  const auto ticket = post(KiB);
  outbox.abandon();
  events.clear();
  outbox.send(ticket);
  EXPECT_EQ(arrived(), 0U);
}

TEST(CopyBatch, TakesMemoryThatCouldNotBePinned) {
  const nvidia::Current current(gpu());
  const Bytes content = random_bytes(2 * MiB);
  const Buffer buffer(0, content.size());
  const nvidia::Stream stream = nvidia::make_stream(gpu());
  nvidia::CopyBatch batch(*gpu().driver, 0);
  for (const std::size_t at : {MiB, 0 * MiB}) batch.add(buffer.data() + at, &content[at], MiB);
  batch.send(stream.get());
  gpu().driver->stream_synchronize(stream.get());
  EXPECT_TRUE(buffer.content() == content);
}

TEST(ManyThreads, EveryByteArrivesHoweverTheSlotsFallIntoCalls) {
  const Bytes content = random_bytes(3 * MiB + 99);
  const TempFile source(content);
  for (const unsigned count : {8U, thread_count, 64U}) {
    for (const std::size_t task : {16 * KiB, 100 * KiB, MiB}) {
      const Buffer buffer(0, content.size());
      File(source.path, "r", {.compat_mode = CompatMode::on, .task_size = task, .threads = count})
          .read(buffer.data(), content.size());
      EXPECT_TRUE(buffer.content() == content) << count << " threads, tasks of " << task;
    }
  }
}

TEST(ManyThreads, AFailureLeavesNoCopyBehind) {
  const TempFile source(random_bytes(2 * MiB));
  const File file(source.path, "r", {.compat_mode = CompatMode::on, .task_size = 16 * KiB, .threads = thread_count});
  Buffer buffer(0, 2 * MiB);
  for (const off_t bad : {3, 41, 127}) {
    const Interference failing([&](int, std::size_t&, off_t offset) { return offset == bad * 16384 ? EIO : 0; });
    EXPECT_EQ(error_of([&] { file.read(buffer.data(), 2 * MiB); }).code(), EIO);
    buffer.fill(Bytes(2 * MiB, guard));
    usleep(20'000);
    EXPECT_TRUE(buffer.content() == Bytes(2 * MiB, guard));
  }
}

}  // namespace
}  // namespace gpupath::test
