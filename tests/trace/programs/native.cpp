// A native program that does a little of all that a trace sees, on several threads.
//   native FILE
#include <cuda.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdio>
#include <thread>
#include <vector>

#include "sim/cupti/pretend.hpp"

extern "C" void run_rank(int rank, const char* transport);
extern "C" void run_collectives(int version, int rank, int count, int microseconds);

namespace training {

constexpr std::size_t mib = 1 << 20;

template <class Batch>
[[gnu::noinline]] void send_batches(int count) {
  Batch batch(mib);
  for (int i = 0; i < count; ++i) {
    pretend_copy(batch.data(), batch.size(), 1, 0, 2000);
    pretend_kernel("forward", 500);
  }
}

/// A MiB in each of four ways.
[[gnu::noinline]] std::size_t read_shard(const char* path) {
  std::vector<char> part(mib);
  const iovec vector{part.data(), mib};
  FILE* file = std::fopen(path, "rb");
  if (file == nullptr) return 0;
  std::size_t bytes = std::fread(part.data(), 1, mib, file);
  bytes += read(fileno(file), part.data(), mib) + pread(fileno(file), part.data(), mib, 0);
  bytes += preadv(fileno(file), &vector, 1, 0);
  std::fclose(file);
  return bytes;
}

}  // namespace training

int main(int /*count*/, char** arguments) {
  cuInit(0);
  const std::size_t bytes = training::read_shard(arguments[1]);
  {
    constexpr auto send = training::send_batches<std::vector<char>>;
    const std::jthread one(send, 40), other(send, 40);
    const std::jthread rank(run_collectives, 5, 0, 50, 100), other_rank(run_collectives, 4, 1, 50, 100);
    void* mapped = mmap(nullptr, training::mib, PROT_READ, MAP_PRIVATE, open(arguments[1], O_RDONLY), 0);
    munmap(mapped, training::mib);
    run_rank(0, "P2P/CUMEM");
  }
  std::printf("%zu\n", bytes);
}
