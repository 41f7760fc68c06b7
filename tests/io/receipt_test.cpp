// A receipt says what happened, not what was asked for.
#include <thread>

#include "io/gds_session.hpp"
#include "io/gds_traffic.hpp"
#include "support.hpp"

namespace gpupath::test {
namespace {

constexpr std::size_t task = 64 * KiB;
constexpr std::size_t file_bytes = 16 * task;

class Receipts : public testing::Test {
 protected:
  void SetUp() override {
    NEEDS_SIMULATION();
    ASSERT_TRUE(cufile_works());
  }

  Receipt read(CompatMode mode, const char* simulation = "", std::size_t bytes = file_bytes) {
    const Variable steering("GPUPATH_SIM_CUFILE", simulation);
    buffer.fill(Bytes(file_bytes, guard));
    Receipt receipt = File(source.path, "r", {.compat_mode = mode, .task_size = task}).read(buffer.data(), bytes);
    EXPECT_TRUE(std::equal(content.begin(), content.begin() + bytes, buffer.content().begin()));
    return receipt;
  }

  const Bytes content = random_bytes(file_bytes);
  const TempFile source{content};
  Buffer buffer{gpu_count() - 1, file_bytes};
};

TEST_F(Receipts, TheCountsAreCuFilesOwn) {
  EXPECT_EQ(read(CompatMode::off).requests, PathCounts{.nvfs = 16});
  EXPECT_EQ(read(CompatMode::off).reason, "");
  EXPECT_EQ(read(CompatMode::off, "path=p2pdma").requests, PathCounts{.p2pdma = 16});
  EXPECT_EQ(read(CompatMode::off, "path=posix").requests, PathCounts{.cufile_posix = 16});
  EXPECT_EQ(read(CompatMode::off, "path=mixed").requests, (PathCounts{.nvfs = 12, .cufile_posix = 4}));
  EXPECT_EQ(read(CompatMode::off, "path=rdma").requests, PathCounts{.unknown = 16});
  EXPECT_EQ(read(CompatMode::off, "layout=1.19").requests, PathCounts{.nvfs = 16});
  EXPECT_GT(read(CompatMode::off, "short=1").calls, 16U);
}

TEST_F(Receipts, PosixIsTakenByChoiceAndUnderTheThreshold) {
  EXPECT_EQ(read(CompatMode::on).requests, PathCounts{.own_posix = 16});
  EXPECT_EQ(read(CompatMode::off, "", 16 * KiB - 1).requests, PathCounts{.own_posix = 1});
  EXPECT_EQ(read(CompatMode::off, "", 16 * KiB).requests, PathCounts{.nvfs = 1});
  EXPECT_EQ(read(CompatMode::off, "", task + 1).requests, PathCounts{.nvfs = 2});
}

TEST_F(Receipts, AutoTakesTheCacheThenGdsThenDirectReads) {
  const Receipt warm = read(CompatMode::automatic);
  EXPECT_EQ(warm.method, "buffered");
  EXPECT_TRUE(says(warm.reason, "page cache"));
  if (!source.evict()) GTEST_SKIP() << "the working directory is in memory";
  EXPECT_EQ(read(CompatMode::automatic).requests, PathCounts{.nvfs = 16});
  for (const char* obstacle : {"drivers=none", "register=5027", "fail_at=0,path=nvfs"}) {
    source.evict();
    const Receipt receipt = read(CompatMode::automatic, obstacle);
    EXPECT_EQ(receipt.requests.cufile_posix, 0U) << obstacle;
    EXPECT_EQ(receipt.requests.nvfs + receipt.requests.own_posix, 16U) << obstacle;
    EXPECT_NE(receipt.reason, "") << obstacle;
  }
}

TEST_F(Receipts, AutoLeavesCuFileAfterOneFallback) {
  if (!source.evict()) GTEST_SKIP() << "the working directory is in memory";
  const Receipt receipt = read(CompatMode::automatic, "path=posix");
  EXPECT_EQ(receipt.requests, (PathCounts{.cufile_posix = 1, .own_posix = 15}));
  EXPECT_EQ(receipt.method, "direct");
}

TEST_F(Receipts, OffFailsWhereCuFileDoes) {
  const Error refused = error_of([&] { read(CompatMode::off, "register=5027"); });
  EXPECT_EQ(refused.code(), ENOTSUP);
  EXPECT_TRUE(says(refused.what(), "5027"));
  EXPECT_EQ(error_of([&] { read(CompatMode::off, "fail_at=500000"); }).code(), EIO);
}

TEST_F(Receipts, OnlyARegisteredAlignedBufferIsNotBounced) {
  const Settings off{.compat_mode = CompatMode::off, .task_size = task};
  const File file(source.path, "r", off);
  const Registration registration(buffer.data(), file_bytes, off);
  const auto flags = [&](Range range) {
    const Receipt receipt = file.read({&range, 1});
    return std::pair(receipt.registered, receipt.bounced);
  };
  EXPECT_EQ(flags({buffer.data() + task, task, 0, &registration}), std::pair(true, false));
  EXPECT_EQ(flags({buffer.data() + 1, task, 0, &registration}), std::pair(true, true));
  EXPECT_EQ(flags({buffer.data(), task, 0}), std::pair(false, true));
  const Buffer other(0, task);
  EXPECT_EQ(error_of([&] { flags({other.data(), task, 0, &registration}); }).code(), EINVAL);
}

TEST_F(Receipts, ARegistrationDoesNotOutliveItsMemory) {
  std::optional<Buffer> freed(std::in_place, 0, task);
  const Registration registration(freed->data(), task, {.compat_mode = CompatMode::off});
  const Range range{freed->data(), task, 0, &registration};
  freed.reset();
  EXPECT_TRUE(says(error_of([&] { File(source.path).read({&range, 1}); }).what(), "freed"));
}

TEST_F(Receipts, ConcurrentTransfersEachGetTheirOwnCounts) {
  const File file(source.path, "r+", {.compat_mode = CompatMode::off, .task_size = task});
  const Totals before = stats();
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      const Buffer own(i % gpu_count(), file_bytes);
      EXPECT_EQ(file.read(own.data(), file_bytes).requests, PathCounts{.nvfs = 16});
      EXPECT_EQ(file.write(own.data(), file_bytes, (i + 1) * file_bytes).requests, PathCounts{.nvfs = 16});
    });
  }
  threads.clear();
  EXPECT_EQ(stats().reads.nvfs - before.reads.nvfs, 64U);
  EXPECT_EQ(stats().bytes_written - before.bytes_written, 4 * file_bytes);
}

TEST(Attribution, OtherTrafficMattersOnlyIfItTookAnotherPath) {
  const nvidia::CuFileCounts before{.bytes = 1000, .total = 10, .nvfs = 10};
  const auto of = [&](const nvidia::CuFileCounts& after) { return io::attribute(before, after, 2, 200).requests; };
  EXPECT_EQ(of({.bytes = 1200, .total = 18, .nvfs = 18}), PathCounts{.nvfs = 8});
  EXPECT_EQ(of({.bytes = 1900, .total = 19, .nvfs = 19}), PathCounts{.nvfs = 2});
  EXPECT_EQ(of({.bytes = 1900, .total = 19, .nvfs = 17, .posix = 2}), PathCounts{.unknown = 2});
  EXPECT_EQ(of({.bytes = 1900, .total = 19, .nvfs = 17}), PathCounts{.unknown = 2});
  EXPECT_EQ(of({.bytes = 200, .total = 2, .nvfs = 2}), PathCounts{.unknown = 2});
  EXPECT_EQ(io::attribute({}, {}, 2, 200).requests, PathCounts{.unknown = 2});
}

TEST(CuFileJson, IsReadAsJsonWithComments) {
  const auto asks = [](std::string_view text) {
    const TempFile file(Bytes(text.begin(), text.end()));
    const Variable named("CUFILE_ENV_PATH_JSON", file.path.c_str());
    return io::p2pdma_is_asked_for();
  };
  EXPECT_TRUE(asks(R"({"a": "nfs://host", "properties": {"use_pci_p2pdma": true}})"));
  const auto both = [&](const std::string& general, const std::string& nvme) {
    return asks("// mine\n{\"properties\": {\"use_pci_p2pdma\": " + general +
                R"(}, "block": {"nvme": {"use_pci_p2pdma" : )" + nvme + "}}}");
  };
  EXPECT_TRUE(both("true", "true"));
  EXPECT_FALSE(both("true", "false") || both("false", "true"));
  EXPECT_FALSE(asks(R"({"properties": {/* "use_pci_p2pdma": true, */ "use_pci_p2pdma": false}})"));
  EXPECT_FALSE(asks(R"({"properties": )"));
  EXPECT_FALSE(asks(std::string(100'000, '[')));
}

TEST(Settings, FollowKvikIosVariables) {
  const Variable mode("KVIKIO_COMPAT_MODE", " Yes");
  const Variable task_size("KVIKIO_TASK_SIZE", "8M");
  const Variable threads("KVIKIO_NTHREADS", "3");
  const Settings settings = Settings::from_environment();
  EXPECT_EQ(settings.compat_mode, CompatMode::on);
  EXPECT_EQ(settings.task_size, 8 * MiB);
  EXPECT_EQ(settings.threads, 3U);
  for (const auto& [name, value] : {std::pair{"KVIKIO_NUM_THREADS", "4"},
                                    {"KVIKIO_BOUNCE_BUFFER_SIZE", "0"},
                                    {"KVIKIO_GDS_THRESHOLD", "-1"},
                                    {"KVIKIO_AUTO_DIRECT_IO_READ", "maybe"}}) {
    const Variable bad(name, value);
    EXPECT_TRUE(says(error_of(Settings::from_environment).what(), name));
  }
}

}  // namespace
}  // namespace gpupath::test
