// What goes wrong in the system reaches the caller as a clear error, or not at all.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "io/open_file.hpp"
#include "io/staging.hpp"
#include "support.hpp"

namespace gpupath::test {
namespace {

const Settings pieces{.compat_mode = CompatMode::on, .task_size = 64 * KiB, .threads = 4};

Settings by(ReadMethod how) {
  Settings settings = pieces;
  settings.read_method = how;
  return settings;
}

class Faults : public testing::Test {
 protected:
  const Bytes content = random_bytes(MiB + 99);
  const TempFile source{content};
};

TEST_F(Faults, ShortTransfersAndInterruptionsAreResumed) {
  std::atomic<unsigned> turn = 0;
  const Interference unsteady([&](int, std::size_t& size, off_t) {
    const unsigned now = turn++;
    if (now % 3 == 1 && size > 2 * 4096) size = 4096;
    return now % 3 == 0 ? EINTR : 0;
  });
  for (const int where : {host, 0}) {
    for (const auto how : {ReadMethod::buffered, ReadMethod::direct}) {
      const Buffer buffer(where, content.size());
      const Receipt receipt = File(source.path, "r", by(how)).read(buffer.data(), content.size());
      EXPECT_GT(receipt.calls, receipt.requests.own_posix);
      const TempFile copy;
      File(copy.path, "w", pieces).write(buffer.data(), content.size());
      EXPECT_TRUE(copy.content() == content);
    }
  }
}

TEST_F(Faults, AFileSystemThatRefusesDirectIoIsReadThroughTheCache) {
  const Interference refusing(
      [](int descriptor, std::size_t&, off_t) { return (fcntl(descriptor, F_GETFL) & O_DIRECT) != 0 ? EINVAL : 0; });
  const Buffer buffer(0, content.size());
  EXPECT_EQ(File(source.path, "r", by(ReadMethod::direct)).read(buffer.data(), content.size()).method, "buffered");
  EXPECT_TRUE(buffer.content() == content);
}

TEST_F(Faults, AFileTruncatedDuringTheReadIsAnError) {
  const Interference cutting([&](int, std::size_t&, off_t offset) {
    return offset > 0 && ftruncate(source.descriptor, 100 * KiB) != 0 ? errno : 0;
  });
  const Buffer buffer(0, content.size());
  const Error error = error_of([&] { File(source.path, "r", pieces).read(buffer.data(), content.size()); });
  EXPECT_TRUE(says(error.what(), "truncated")) << error.what();
}

TEST(MappedFaults, AFileTruncatedWhileTheGpuCopiesItRaisesNoSignal) {
  if (simulated()) GTEST_SKIP() << "the simulated GPU copies with the CPU, and cannot pin";
  const Bytes content = random_bytes(256 * MiB);
  const Buffer buffer(0, content.size());
  for (const int delay : {200, 1000, 4000}) {
    const TempFile source(content);
    const File file(source.path, "r", {.threads = 1, .read_method = ReadMethod::mmap});
    auto reading = file.read_async(buffer.data(), content.size());
    usleep(delay);
    ASSERT_EQ(ftruncate(source.descriptor, 0), 0);
    const Error error = error_of([&] { EXPECT_TRUE(reading.get().bytes == 0 || buffer.content() == content); });
    EXPECT_TRUE(error.code() == 0 || says(error.what(), "truncated")) << error.what();
  }
}

TEST_F(Faults, AFullDiskIsNamed) {
  const Interference full([](int, std::size_t&, off_t offset) { return offset >= 500'000 ? ENOSPC : 0; });
  const Buffer buffer(0, MiB);
  const Error error = error_of([&] { File(source.path, "w", pieces).write_async(buffer.data(), MiB).get(); });
  EXPECT_EQ(error.code(), ENOSPC);
  EXPECT_TRUE(says(error.what(), source.path.c_str()));
}

TEST_F(Faults, AfterOnePieceFailsNothingTouchesTheBuffer) {
  std::atomic<int> under_way = 0;
  const Interference failing([&](int, std::size_t&, off_t offset) {
    ++under_way;
    usleep(offset == 128 * KiB ? 2000 : 20'000);
    --under_way;
    return offset == 128 * KiB ? EIO : 0;
  });
  for (const int where : {host, 0}) {
    Buffer buffer(where, MiB);
    // It outlives the file, so this thread frees the exception: ThreadSanitizer cannot see libstdc++'s count of it.
    std::shared_future<Receipt> reading;
    const File file(source.path, "r", pieces);
    reading = file.read_async(buffer.data(), MiB);
    EXPECT_EQ(error_of([&] { reading.get(); }).code(), EIO);
    EXPECT_EQ(under_way, 0);
    buffer.fill(Bytes(MiB, guard));
    usleep(50'000);
    EXPECT_TRUE(buffer.content() == Bytes(MiB, guard));
  }
}

TEST_F(Faults, ClosingWaitsForTransfers) {
  const Interference slow([](int, std::size_t&, off_t) { return usleep(2000); });
  const Buffer buffer(0, content.size());
  File file(source.path, "r", pieces);
  file.read_async(buffer.data(), content.size());
  file.close();
  EXPECT_TRUE(buffer.content() == content);
  EXPECT_EQ(error_of([&] { file.read(buffer.data(), 1); }).code(), EBADF);
}

TEST_F(Faults, AWriteThatFailsOnlyAtCloseIsReported) {
  for (const bool direct : {false, true}) {
    if (direct && !io::OpenFile(source.path, "r").has_direct()) GTEST_SKIP() << "the working directory lacks O_DIRECT";
    const FailingClose failing(direct);
    File file(source.path, "w", pieces);
    file.write(content.data(), content.size());
    EXPECT_EQ(error_of([&] { file.finish(); }).code(), ENOSPC);
    EXPECT_TRUE(file.closed());
    EXPECT_NO_THROW(file.finish());
    EXPECT_NO_THROW(File(source.path).finish());
    testing::internal::CaptureStderr();
    File(source.path, "w", pieces).write(content.data(), content.size());
    EXPECT_TRUE(says(testing::internal::GetCapturedStderr(), (source.path + ": No space left").c_str()));
  }
}

TEST_F(Faults, AFailedWriteIsReportedUntilSomeoneCollectsIt) {
  const Interference full([](int, std::size_t&, off_t offset) { return offset >= 500'000 ? ENOSPC : 0; });
  std::shared_future<Receipt> collected;  // outlives the file, for ThreadSanitizer
  File file(source.path, "w", pieces);
  file.write_async(content.data(), content.size());
  EXPECT_EQ(error_of([&] { file.sync(); }).code(), ENOSPC);
  collected = file.write_async(content.data(), content.size());
  EXPECT_TRUE(says(error_of([&] { collected.get(); }).what(), "No space left"));
  EXPECT_NO_THROW(file.sync());
  file.write_async(content.data(), content.size());
  EXPECT_EQ(error_of([&] { file.finish(); }).code(), ENOSPC);

  testing::internal::CaptureStderr();
  File(source.path, "w", pieces).write_async(content.data(), content.size());
  EXPECT_TRUE(says(testing::internal::GetCapturedStderr(), "No space left"));
}

TEST_F(Faults, SyncAndFinishWaitForAnotherThreadsWrite) {
  for (const bool finishing : {false, true}) {
    std::atomic<bool> begun = false;
    const Interference slow([&](int, std::size_t&, off_t) {
      begun = true;
      return usleep(5000);
    });
    File file(source.path, "w", pieces);
    const std::jthread writer([&] { file.write(content.data(), content.size()); });
    while (!begun) std::this_thread::yield();
    finishing ? file.finish() : file.sync();
    EXPECT_TRUE(source.content() == content);
  }
}

TEST_F(Faults, AForkedChildReadsIntoHostMemory) {
  const Buffer on_gpu(0, content.size());
  File file(source.path, "r",
            {.compat_mode = cufile_works() ? CompatMode::off : CompatMode::on, .task_size = 64 * KiB});
  file.read(on_gpu.data(), content.size());
  std::fflush(nullptr);
  // A child would inherit a sanitizer's own locks from a helper that is still starting.
  if (std::getenv("GPUPATH_SANITIZE") != nullptr) usleep(500'000);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    Bytes bytes(content.size());
#ifdef __SANITIZE_THREAD__  // it cannot follow new threads after a fork
    file.read(bytes.data(), bytes.size(), 0, {.task_size = bytes.size()});
#else
    file.read_async(bytes.data(), bytes.size()).get();
#endif
    file.close();
    _exit(bytes == content && stats().bytes_read == bytes.size() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(file.read(on_gpu.data(), content.size()).bytes, content.size());
}

TEST_F(Faults, BadArgumentsAreNamed) {
  const Buffer buffer(0, 4096);
  const File file(source.path);
  const auto message = [](const std::function<void()>& action) { return std::string(error_of(action).what()); };
  EXPECT_TRUE(says(message([&] { file.read(buffer.data(), 4 * MiB); }), "has room for 4096 bytes"));
  EXPECT_TRUE(says(message([&] { file.read(nullptr, 1); }), "null"));
  EXPECT_TRUE(says(message([&] { file.read(buffer.data(), 1, ~0ULL); }), "beyond any file"));
  EXPECT_TRUE(says(message([&] { file.write(buffer.data(), 1); }), "not open for writing"));
  EXPECT_TRUE(says(message([&] { const File bad(source.path, "a"); }), "mode"));
  EXPECT_TRUE(says(message([&] { const File bad(source.path, "w", {.task_size = 0}); }), "task size"));
  EXPECT_TRUE(source.content() == content);
  EXPECT_TRUE(says(message([] { const File bad("."); }), "is a directory"));
  EXPECT_EQ(error_of([] { const File bad("no-such-file"); }).code(), ENOENT);
  const std::string fifo = source.path + ".fifo";
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  EXPECT_TRUE(says(message([&] { const File bad(fifo); }), "FIFO"));
  unlink(fifo.c_str());
}

TEST(Staging, EveryThreadsSlotsFitTheBudget) {
  for (const unsigned threads : {1U, 16U, 23U, 100U, 1024U}) {
    const auto both = [&](bool pinned) {
      return 2 * (io::slot_size(~std::size_t{0}, threads, pinned) + io::block_size);
    };
    EXPECT_LE(threads * (both(true) + both(false)), 256 * MiB);
    EXPECT_GT(io::slot_size(1, threads, false), 0U);
  }
}

}  // namespace
}  // namespace gpupath::test
