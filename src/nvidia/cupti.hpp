#pragma once
// The little of CUPTI's interface that the tracer uses. Its records grow with each release, but these leading fields
// stand still from CUDA 12.1 to 13.5, so one build serves them all, and needs no CUPTI header.
// tests/sim/cupti/ is built on the real header, and holds this against it.

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpupath::nvidia::cupti {

inline constexpr int success = 0;
inline constexpr int has_other_subscriber = 39;
inline constexpr std::uint32_t oldest_version = 18;  ///< CUDA 12.0
inline constexpr std::uint32_t driver_domain = 1;
inline constexpr std::uint32_t forced_flush = 1;

enum class Activity : std::uint32_t { copy = 1, fill = 2, concurrent_kernel = 10, peer_copy = 22, graph = 51 };
enum class Memory : std::uint8_t { unknown, pageable, pinned, device, array, managed, device_static, managed_static };

/// A copy's or a fill's record. A fill has no kinds of memory.
struct Copy {
  Activity kind;
  std::uint8_t direction;
  Memory from, to;
  std::uint8_t flags;
  std::uint64_t bytes, start, end;
  std::uint32_t device, context, stream, correlation;
};

struct PeerCopy {
  Activity kind;
  std::uint32_t kinds_and_flags;
  std::uint64_t bytes, start, end;
  std::uint32_t device, context, stream, from_device, from_context, to_device, to_context, correlation;
};

struct Kernel {
  Activity kind;
  std::array<std::byte, 12> settings;
  std::uint64_t start, end;
  std::array<std::byte, 72> shape;
  const char* name;
};

struct Graph {
  Activity kind;
  std::uint32_t correlation;
  std::uint64_t start, end;
};

/// What a callback is told of a driver call.
struct Call {
  std::uint32_t is_exit;
  const char* name;
  const void* arguments;
  std::array<std::byte, 40> others;
  std::uint32_t correlation;
};

using OnCall = void (*)(void* own, std::uint32_t domain, std::uint32_t id, const Call* call);
using GiveBuffer = void (*)(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records);
using TakeBuffer = void (*)(void* context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                            std::size_t filled);

struct Functions {
  int (*version)(std::uint32_t*);
  int (*timestamp)(std::uint64_t*);
  int (*subscribe)(void** subscriber, OnCall, void* own);
  int (*unsubscribe)(void* subscriber);
  int (*callback_name)(std::uint32_t domain, std::uint32_t id, const char** name);
  int (*enable_callback)(std::uint32_t on, void* subscriber, std::uint32_t domain, std::uint32_t id);
  int (*register_buffers)(GiveBuffer, TakeBuffer);
  int (*enable)(Activity);
  int (*disable)(Activity);
  int (*flush)(std::uint32_t flags);
  int (*next_record)(std::uint8_t* buffer, std::size_t filled, Activity** record);
  int (*dropped_records)(void* context, std::uint32_t stream, std::size_t* count);

  /// Calls `find(name, member)` for each.
  void each(const auto& find) {
    find("cuptiGetVersion", version);
    find("cuptiGetTimestamp", timestamp);
    find("cuptiSubscribe", subscribe);
    find("cuptiUnsubscribe", unsubscribe);
    find("cuptiGetCallbackName", callback_name);
    find("cuptiEnableCallback", enable_callback);
    find("cuptiActivityRegisterCallbacks", register_buffers);
    find("cuptiActivityEnable", enable);
    find("cuptiActivityDisable", disable);
    find("cuptiActivityFlushAll", flush);
    find("cuptiActivityGetNextRecord", next_record);
    find("cuptiActivityGetNumDroppedRecords", dropped_records);
  }
};

}  // namespace gpupath::nvidia::cupti
