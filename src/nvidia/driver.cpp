#include "nvidia/driver.hpp"

#include <fmt/core.h>

namespace gpupath::nvidia {
namespace {

std::string describe(const Library& library, const char* call, CUresult code) {
  const auto text_from = [&](const char* symbol) {
    const char* text = nullptr;
    if (auto* function = library.find<decltype(cuGetErrorName)>(symbol)) function(code, &text);
    return text == nullptr ? "unknown error" : text;
  };
  return fmt::format("{}: {} ({}, {})", call, text_from("cuGetErrorString"), text_from("cuGetErrorName"),
                     static_cast<int>(code));
}

}  // namespace

CudaError::CudaError(const Library& library, const char* call, CUresult code)
    : std::runtime_error(describe(library, call, code)), code_(code) {}

std::string format_uuid(const CUuuid& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

}  // namespace gpupath::nvidia
