#include <map>
#include <mutex>
#include <thread>

#include "support.hpp"

namespace gpupath::test {
namespace {

TEST(Pacing, ThreadsOfAColdReadThroughTheCacheGoOnWhereTheyLeftOff) {
  constexpr std::size_t task = 256 * KiB;
  const Bytes content = random_bytes(128 * task);
  const TempFile source(content);
  const Buffer buffer(host, content.size());
  const File file(source.path, "r", {.task_size = task, .threads = 4, .read_method = ReadMethod::buffered});
  if (!source.evict()) GTEST_SKIP() << "the working directory is in memory";
  std::mutex mutex;
  std::map<std::thread::id, off_t> ends;
  int jumps = 0;
  const Interference watch([&](int /*descriptor*/, std::size_t& size, off_t offset) {
    const std::scoped_lock lock(mutex);
    jumps += std::exchange(ends[std::this_thread::get_id()], offset + static_cast<off_t>(size)) != offset ? 1 : 0;
    return 0;
  });
  file.read(buffer.data(), content.size(), 0);
  EXPECT_TRUE(buffer.content() == content);
  EXPECT_LT(jumps, 32);
}

}  // namespace
}  // namespace gpupath::test
