#pragma once
// The part of NCCL's profiler interface that the tracer uses: version 4 (NCCL 2.27) and version 5 (2.28), which later
// releases also load. NCCL installs no header for it.

#include <cstddef>
#include <cstdint>

namespace gpupath::nvidia::profiler {

enum Type : int { collective = 1 << 1, send_or_receive = 1 << 2, kernel_channel = 1 << 6 };
inline constexpr int kernel_channel_stopped = 22;

/// The versions differ in the width of `type`.
template <class TypeBits>
struct Event {
  TypeBits type;
  void* parent;
  int rank;
  union {
    struct {
      std::uint64_t sequence;  ///< counted for each function of a communicator
      const char* function;
      const void* input;
      void* output;
      std::size_t count;
      int root;
      const char* element;
      std::uint8_t channels;
    } collective;
    struct {
      const char* function;
      void* buffer;
      const char* element;
      std::size_t count;
    } send_or_receive;
    struct {
      std::uint8_t number;
      std::uint64_t started;  ///< by the GPU's clock, in nanoseconds
    } kernel_channel;
  };
};

template <class Start, class TypeBits>
struct Plugin {
  const char* name;
  Start* start;
  int (*start_event)(void* context, void** handle, const Event<TypeBits>* event);
  int (*stop_event)(void* handle);
  /// For kernel_channel_stopped, `detail` is the GPU's clock.
  int (*note_state)(void* handle, int state, const std::uint64_t* detail);
  int (*finish)(void* context);
};

using PluginV4 = Plugin<int(void** context, int* mask, const char* name, std::uint64_t id, int nodes, int ranks,
                            int rank, void* logger),
                        std::uint8_t>;
using PluginV5 = Plugin<int(void** context, std::uint64_t id, int* mask, const char* name, int nodes, int ranks,
                            int rank, void* logger),
                        std::uint64_t>;

}  // namespace gpupath::nvidia::profiler
