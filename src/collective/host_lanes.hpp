#pragma once
// The protocol on host threads.

#include <chrono>
#include <thread>

#include "collective/protocol.hpp"

namespace gpupath::collective {

/// A team of one.
struct HostThread {
  static constexpr unsigned thread() { return 0; }
  static constexpr unsigned size() { return 1; }
  static void sync() {}
  static bool all(bool mine) { return mine; }
  static void relax() { std::this_thread::yield(); }
  static std::uint64_t now() {
    return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
  }

  static std::uint32_t acquire(const std::uint32_t* flag) { return __atomic_load_n(flag, __ATOMIC_ACQUIRE); }
  static void release(std::uint32_t* flag, std::uint32_t value) { __atomic_store_n(flag, value, __ATOMIC_RELEASE); }
  static std::uint64_t load_word(const std::uint64_t* place) { return __atomic_load_n(place, __ATOMIC_RELAXED); }
  static void store_word(std::uint64_t* place, std::uint64_t word) { __atomic_store_n(place, word, __ATOMIC_RELAXED); }

  static Vector load(const char* place) { return *reinterpret_cast<const Vector*>(place); }
  static void store(char* place, const Vector& vector) { *reinterpret_cast<Vector*>(place) = vector; }
};

/// Runs one rank of a launch. Lanes do not depend on each other, so they may go in turn.
template <Type type>
void run_rank(const Launch& launch, std::uint32_t rank) {
  for (std::uint32_t index = 0; index < launch.geometry.lanes; ++index) {
    const Lane<HostThread, type> lane(launch, rank, index);
    if (launch.geometry.protocol == Protocol::words) {
      lane.template run<Protocol::words>();
    } else {
      lane.template run<Protocol::tiles>();
    }
    if (launch.tallies[rank * launch.geometry.lanes + index].gave_up != 0) return;
  }
}

inline void run_rank(const Launch& launch, std::uint32_t rank) {
  switch (launch.geometry.type) {
    case Type::f32: return run_rank<Type::f32>(launch, rank);
    case Type::f16: return run_rank<Type::f16>(launch, rank);
    case Type::bf16: return run_rank<Type::bf16>(launch, rank);
  }
}

}  // namespace gpupath::collective
