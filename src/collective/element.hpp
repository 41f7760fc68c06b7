#pragma once
// The numbers that an all-reduce adds, for host and device code alike.

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define GPUPATH_ON_BOTH __host__ __device__ __forceinline__
#else
#define GPUPATH_ON_BOTH inline
#endif

namespace gpupath::collective {

enum class Type { f32, f16, bf16 };

GPUPATH_ON_BOTH constexpr unsigned bytes_in(Type type) { return type == Type::f32 ? 4 : 2; }

template <class To, class From>
GPUPATH_ON_BOTH To same_bits(From from) {
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

// An element travels as its bits. These conversions are exact for the whole numbers that collective/pattern.hpp makes,
// and for their sums; they truncate anything else.
GPUPATH_ON_BOTH std::uint32_t to_bits(Type type, float value) {
  if (type == Type::f32) return same_bits<std::uint32_t>(value);
  if (type == Type::bf16) return same_bits<std::uint32_t>(value) >> 16;
  return same_bits<std::uint32_t>(value * 0x1p-112F) >> 13 & 0x7fff;
}

GPUPATH_ON_BOTH float from_bits(Type type, std::uint32_t bits) {
  if (type == Type::f32) return same_bits<float>(bits);
  if (type == Type::bf16) return same_bits<float>(bits << 16);
  return same_bits<float>((bits & 0x7fff) << 13) * 0x1p112F;
}

/// Adds two words, each one f32 or two of the short types.
template <Type type>
GPUPATH_ON_BOTH std::uint32_t add_words(std::uint32_t a, std::uint32_t b) {
#ifdef __CUDA_ARCH__
  if (type == Type::f16) return same_bits<std::uint32_t>(__hadd2(same_bits<__half2>(a), same_bits<__half2>(b)));
#if __CUDA_ARCH__ >= 800
  if (type == Type::bf16) {
    return same_bits<std::uint32_t>(__hadd2(same_bits<__nv_bfloat162>(a), same_bits<__nv_bfloat162>(b)));
  }
#endif
#endif
  const std::uint32_t low = to_bits(type, from_bits(type, a) + from_bits(type, b));
  return type == Type::f32 ? low : low | to_bits(type, from_bits(type, a >> 16) + from_bits(type, b >> 16)) << 16;
}

GPUPATH_ON_BOTH std::uint32_t load_element(Type type, const char* place) {
  if (type == Type::f32) return *reinterpret_cast<const volatile std::uint32_t*>(place);
  return *reinterpret_cast<const volatile std::uint16_t*>(place);
}

GPUPATH_ON_BOTH void store_element(Type type, char* place, std::uint32_t bits) {
  if (type == Type::f32) {
    *reinterpret_cast<std::uint32_t*>(place) = bits;
  } else {
    *reinterpret_cast<std::uint16_t*>(place) = static_cast<std::uint16_t>(bits);
  }
}

}  // namespace gpupath::collective
