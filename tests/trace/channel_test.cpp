#include "trace/channel.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <thread>

namespace gpupath::trace {
namespace {

using SmallRing = Ring<std::variant<int>, 64>;

TEST(Ring, DeliversEachWritersItemsOnceAndInOrder) {
  constexpr int each = 5000;
  const auto ring = std::make_unique<SmallRing>();
  std::vector<std::jthread> writers;
  for (int writer = 0; writer < 4; ++writer) {
    writers.emplace_back([&, writer] {
      for (int i = 0; i < each; ++i) {
        while (!ring->push(writer, i)) std::this_thread::yield();
      }
    });
  }
  std::array<int, 4> next{};
  while (next != std::array{each, each, each, each}) {
    ring->drain(ring->head(), 600 * second,
                [&](int writer, auto item) { EXPECT_EQ(std::get<int>(item), next.at(writer)++); });
    std::this_thread::yield();
  }
}

TEST(Ring, RefusesWhenFullAndPassesOverAWriterThatDied) {
  const auto ring = std::make_unique<SmallRing>();
  // A place is taken by raising the head, which the ring begins with.
  ++*reinterpret_cast<std::atomic<std::uint64_t>*>(ring.get());
  int pushed = 0;
  while (ring->push(1, pushed)) ++pushed;
  EXPECT_EQ(pushed, 63);
  int taken = 0;
  ring->drain(ring->head(), 600 * second, [&](int, auto) { ++taken; });
  EXPECT_EQ(taken, 0);
  ring->drain(ring->head(), 0, [&](int, auto) { ++taken; });
  EXPECT_EQ(taken, 63);
}

TEST(PythonStack, AnyMemoryGivesATerminatedName) {
  std::mt19937_64 random(3);
  const auto noise = [&](std::uint64_t, void* into, std::size_t size) {
    for (std::size_t i = 0; i < size; ++i) static_cast<unsigned char*>(into)[i] = random();
    return random() % 50 != 0;
  };
  for (int round = 0; round < 200; ++round)
    EXPECT_EQ(python::place_of({random() | 1U, {9 + round % 8, round % 3 == 0}}, noise).file.back(), '\0');
}

}  // namespace
}  // namespace gpupath::trace
