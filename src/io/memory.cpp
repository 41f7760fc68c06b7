
#include "io/memory.hpp"
#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include "gpupath/file.hpp"
#include "io/gds_session.hpp"
#include "io/system.hpp"

namespace gpupath::io {
namespace {

/// CUDA does not survive fork, so a child of a process that used it must not call it at all.
std::atomic<pid_t> cuda_user{0};

unsigned long long libraries_ever_loaded() {
  unsigned long long count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* out) {
        *static_cast<unsigned long long*>(out) = library->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

class DriverWatch {
 public:
  const nvidia::Driver* driver() {
    if (const auto* found = running_.load(std::memory_order_acquire)) return found;
    if (const pid_t user = cuda_user; user != 0 && user != getpid()) return nullptr;
    const std::scoped_lock lock(mutex_);
    if (!driver_) {
      if (!is_initialised()) return nullptr;
      try {
        driver_.emplace();
      } catch (const std::runtime_error&) {
        return nullptr;  // as in the child of a process that used CUDA without this library
      }
      cuda_user = getpid();
      running_.store(&*driver_, std::memory_order_release);
    }
    return &*driver_;
  }

 private:
  bool is_initialised() {
    // Asking the loader searches the disk, so ask again only when it has loaded something.
    if (current_context_ == nullptr) {
      const auto loaded = libraries_ever_loaded();
      if (std::exchange(loaded_, loaded) == loaded) return false;
      void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
      if (library == nullptr) return false;
      current_context_ = reinterpret_cast<decltype(current_context_)>(dlsym(library, "cuCtxGetCurrent"));
    }
    CUcontext context = nullptr;
    return current_context_ != nullptr && current_context_(&context) == CUDA_SUCCESS;
  }

  std::atomic<const nvidia::Driver*> running_{nullptr};
  std::mutex mutex_;
  std::optional<nvidia::Driver> driver_;
  decltype(cuCtxGetCurrent)* current_context_ = nullptr;
  unsigned long long loaded_ = 0;
};

struct Attributes {
  unsigned type = 0;
  CUcontext context = nullptr;
  int ordinal = 0;
  unsigned managed = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
};

/// All zero for memory that CUDA does not know.
Attributes attributes_of(const nvidia::Driver& driver, const void* memory) {
  Attributes found;
  std::array wanted{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_CONTEXT,
                    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, wanted.size()> into{&found.type,    &found.context, &found.ordinal,
                                        &found.managed, &found.start,   &found.size};
  driver.pointer_attributes(wanted.size(), wanted.data(), into.data(), reinterpret_cast<CUdeviceptr>(memory));
  return found;
}

}  // namespace

const nvidia::Driver* running_driver() { return per_process<DriverWatch>().driver(); }

Location locate(const void* buffer, std::size_t size) {
  const nvidia::Driver* driver = running_driver();
  if (driver == nullptr) return {};
  const Attributes found = attributes_of(*driver, buffer);
  if (found.type != CU_MEMORYTYPE_DEVICE && found.managed == 0) return {};
  Location location{.context = {driver, found.context}, .managed = found.managed != 0};
  location.start = found.start;
  location.end = found.start + found.size;
  driver->device_get(&location.device, found.ordinal);
  if (found.context == nullptr) {
    location.held = std::make_shared<nvidia::PrimaryContext>(*driver, location.device);
    location.context = location.held->view();
  } else if (const auto room = found.start + found.size - reinterpret_cast<CUdeviceptr>(buffer); size > room) {
    throw Error(EINVAL, fmt::format("the GPU buffer has room for {} bytes, not {}", room, size));
  }
  return location;
}

std::uint64_t allocation_id(const nvidia::Driver& driver, const void* memory) {
  const auto& library = driver.library;
  const GPUPATH_CUDA_CALL(attribute, cuPointerGetAttribute);
  unsigned long long id = 0;
  const CUresult result =
      attribute.unchecked(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, reinterpret_cast<CUdeviceptr>(memory));
  return result == CUDA_SUCCESS ? id : 0;
}

bool is_pinned(const nvidia::Driver& driver, const void* memory) {
  return attributes_of(driver, memory).type == CU_MEMORYTYPE_HOST;
}

nvidia::Context context_of(const nvidia::Driver& driver, CUstream stream) {
  const auto& library = driver.library;
  const GPUPATH_CUDA_CALL(stream_context, cuStreamGetCtx);
  nvidia::Context context{&driver};
  stream_context(stream, &context.handle);
  return context;
}

}  // namespace gpupath::io

namespace gpupath {
namespace io {
namespace {

std::string try_to_register(const Registered& buffer, CompatMode mode) {
  if (mode == CompatMode::automatic && !gds_is_plausible()) return no_kernel_support;
  const nvidia::Current current(buffer.location.context);
  auto& session = per_process<GdsSession>();
  if (session.open()) return *session.open();
  const auto held = session.use();
  if (!held) return "the process is exiting";
  const int code = session.library()->register_buffer(buffer.base, buffer.size, 0).err;
  return code == CU_FILE_SUCCESS ? "" : "cuFileBufRegister failed: " + nvidia::describe_cufile_error(code);
}

}  // namespace

Registered::Registered(const void* buffer, std::size_t bytes, CompatMode mode)
    : base(static_cast<std::byte*>(const_cast<void*>(buffer))),
      size(bytes),
      location(locate(buffer, bytes)),
      allocation(location.on_gpu() ? allocation_id(*location.context.driver, buffer) : 0),
      owner(getpid()) {
  if (mode == CompatMode::on) {
    refusal = "compat mode is on";
  } else if (!location.on_gpu() || location.managed) {
    refusal = "only plain GPU memory can be registered";
  } else if (refusal = try_to_register(*this, mode); !refusal.empty() && mode == CompatMode::off) {
    throw Error(ENOTSUP, "cannot register the buffer: " + refusal);
  }
}

Registered::~Registered() {
  if (!refusal.empty() || owner != getpid()) return;
  auto& session = per_process<GdsSession>();
  const auto held = session.use();
  const nvidia::Driver& driver = *location.context.driver;
  if (!held || driver.context_push.unchecked(location.context.handle) != CUDA_SUCCESS) return;
  session.library()->deregister_buffer(base);
  CUcontext popped = nullptr;
  driver.context_pop.unchecked(&popped);
}

std::shared_ptr<const Registered> Registered::of(const Range& range) {
  if (range.registration == nullptr || !range.registration->active()) return nullptr;
  const auto& state = range.registration->state_;
  const auto within = reinterpret_cast<std::uintptr_t>(range.buffer) - reinterpret_cast<std::uintptr_t>(state->base);
  if (within > state->size || range.size > state->size - within) {
    throw Error(EINVAL, "the range's buffer lies outside its registration");
  }
  if (state->owner != getpid() || allocation_id(*state->location.context.driver, state->base) != state->allocation) {
    throw Error(EINVAL, "the registered memory has been freed; register the new allocation");
  }
  return state;
}

}  // namespace io

Registration::Registration(const void* buffer, std::size_t size, const Settings& settings) try
    : state_(std::make_shared<io::Registered>(buffer, size, settings.compat_mode)) {
} catch (const nvidia::CudaError& error) {
  throw Error(EIO, std::string("cannot register the buffer: ") + error.what());
}

bool Registration::active() const noexcept { return state_ && state_->refusal.empty(); }

const std::string& Registration::reason() const noexcept {
  struct Moved {
    std::string reason = "it was moved from";
  };
  return state_ ? state_->refusal : io::per_process<Moved>().reason;
}

}  // namespace gpupath
