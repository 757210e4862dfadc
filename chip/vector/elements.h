#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "chip/dtype.h"

namespace podemu {

// Calls use(E()) with the C++ type that holds one element. For bf16 and f16 that is float.
auto with_element_type(DType type, auto use) {
  switch (type) {
    case DType::S8:
      return use(int8_t{});
    case DType::S16:
      return use(int16_t{});
    case DType::S32:
      return use(int32_t{});
    case DType::S64:
      return use(int64_t{});
    case DType::Pred:
    case DType::U8:
      return use(uint8_t{});
    case DType::U16:
      return use(uint16_t{});
    case DType::U32:
      return use(uint32_t{});
    case DType::U64:
      return use(uint64_t{});
    case DType::F64:
      return use(double{});
    default:
      return use(float{});
  }
}

// A float becomes an integer by truncating and saturating. NaN gives the largest, as on a v4.
template <class To, class From>
To converted(From x) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (!(x < static_cast<From>(Limits::max()))) return Limits::max();
    return static_cast<To>(std::max(x, static_cast<From>(Limits::min())));
  }
  return static_cast<To>(x);
}

}  // namespace podemu
