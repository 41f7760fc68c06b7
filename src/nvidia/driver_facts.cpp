#include "nvidia/driver_facts.hpp"

#include <fmt/core.h>

#include "nvidia/context.hpp"
#include "nvidia/nvml.hpp"

namespace gpupath::nvidia {
namespace {

std::string cuda_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

Machine from_nvml() {
  const Nvml nvml;
  Machine machine;
  const auto version = nvml.get<int>(GPUPATH_NVML(nvmlSystemGetCudaDriverVersion_v2));
  if (version.known()) machine.cuda = cuda_text(*version);
  const unsigned count = nvml.get<unsigned>(GPUPATH_NVML(nvmlDeviceGetCount)).value_or(0);
  for (unsigned index = 0; index < count; ++index) {
    const auto device = nvml.get<nvmlDevice_t>(GPUPATH_NVML(nvmlDeviceGetHandleByIndex), index);
    int major = 0;
    int minor = 0;
    if (device.known() &&
        nvml.call(GPUPATH_NVML(nvmlDeviceGetCudaComputeCapability), *device, &major, &minor) == NVML_SUCCESS) {
      machine.gpus.push_back({.index = static_cast<int>(index), .compute_capability = major * 10 + minor});
    }
  }
  return machine;
}

/// Slower to start than NVML, which older Jetsons lack.
Machine from_cuda() {
  const Driver driver;
  Machine machine;
  int version = 0;
  CudaCall<decltype(::cuDriverGetVersion)>(driver.library, "cuDriverGetVersion")(&version);
  machine.cuda = cuda_text(version);
  for (const Device& device : list_devices(driver)) {
    const int major = attribute(driver, device.handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    const int minor = attribute(driver, device.handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    machine.gpus.push_back({.index = static_cast<int>(machine.gpus.size()), .compute_capability = major * 10 + minor});
  }
  return machine;
}

}  // namespace

Machine driver_facts() {
  std::string reason;
  for (const auto ask : {from_nvml, from_cuda}) {
    try {
      return ask();
    } catch (const std::runtime_error& error) {
      reason = error.what();
    }
  }
  return {.cuda = Unknown{Why::not_present, reason}};
}

}  // namespace gpupath::nvidia
