// What the SIMD loops share. This guard lets Highway include it once for each instruction set.
#if defined(PODEMU_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PODEMU_SIMD_INL
#undef PODEMU_SIMD_INL
#else
#define PODEMU_SIMD_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "base/errors.h"
#include "chip/vector/dispatch.h"
#include "chip/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace podemu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, kLaneGroup>;
using Bits = hn::Vec<Tag<uint32_t>>;
using Floats = hn::Vec<Tag<float>>;

template <class T>
HWY_INLINE auto as(auto vector) {
  return hn::BitCast(Tag<T>(), vector);
}

template <class T>
HWY_INLINE auto splat(T value) {
  return hn::Set(Tag<T>(), value);
}

// Round to nearest even, subnormals to zero and every NaN to 7fc0, as measured on a v4.
HWY_INLINE Bits round_to_bf16(Bits x) {
  const Bits odd = hn::And(hn::ShiftRight<16>(x), splat(1U));
  const Bits rounded = hn::Add(hn::Add(x, splat(0x7fffU)), odd);
  const Bits kept = hn::IfThenElse(hn::Eq(hn::And(x, splat(0x7f800000U)), splat(0U)),
                                   splat(0x80000000U), splat(0xffff0000U));
  return hn::IfThenElse(hn::RebindMask(Tag<uint32_t>(), hn::IsNaN(as<float>(x))),
                        splat(0x7fc00000U), hn::And(rounded, kept));
}

// Between an f16's 16 bits and the f32 of the same value.
inline constexpr uint32_t kF16Rebias = (127 - 15) << 23;

HWY_INLINE Floats f16_of_bits(Bits bits) {
  const Bits size = hn::And(bits, splat(0x7fffU));
  const Bits normal = hn::Add(hn::ShiftLeft<13>(size), splat(kF16Rebias));
  const Floats tiny = hn::Mul(hn::ConvertTo(Tag<float>(), as<int32_t>(size)), splat(0x1p-24F));
  Bits value =
      hn::IfThenElse(hn::Lt(size, splat(0x7c00U)), normal, hn::Or(normal, splat(0x7f800000U)));
  value = hn::IfThenElse(hn::Lt(size, splat(0x400U)), as<uint32_t>(tiny), value);
  return as<float>(hn::Or(value, hn::ShiftLeft<31>(hn::ShiftRight<15>(bits))));
}

HWY_INLINE Bits bits_of_f16(Floats x) {
  const Bits size = as<uint32_t>(hn::Abs(x));
  const Bits normal = hn::ShiftRight<13>(hn::Sub(size, splat(kF16Rebias)));
  const auto tiny = hn::ConvertTo(Tag<int32_t>(), hn::Mul(hn::Abs(x), splat(0x1p24F)));
  Bits bits = hn::IfThenElse(hn::Lt(size, splat(0x7f800000U)), normal,
                             hn::And(hn::ShiftRight<13>(size), splat(0x7fffU)));
  bits = hn::IfThenElse(hn::Lt(size, splat(0x38800000U)), as<uint32_t>(tiny), bits);
  return hn::Or(bits, hn::ShiftLeft<15>(hn::ShiftRight<31>(as<uint32_t>(x))));
}

template <class T>
HWY_INLINE auto load(LaneOperand operand, int64_t index) {
  return as<T>(hn::LoadU(Tag<uint32_t>(), operand.lanes + (index & operand.index_mask)));
}

template <class T, class Op, class... Operands>
HWY_INLINE void map_loop(Lane* result, int64_t count, Operands... operands) {
  const Tag<uint32_t> tag;
  const auto step = static_cast<int64_t>(hn::Lanes(tag));
#pragma GCC unroll 2
  for (int64_t i = 0; i < count; i += step) {
    hn::StoreU(as<uint32_t>(Op()(load<T>(operands, i)...)), tag, result + i);
  }
}

template <class T, class Op>
void map_lanes(Lane* result, const LaneOperand* operands, int64_t count) {
  using V = hn::Vec<Tag<T>>;
  if constexpr (requires(V a) { Op()(a); }) {
    map_loop<T, Op>(result, count, operands[0]);
  } else if constexpr (requires(V a) { Op()(a, a); }) {
    map_loop<T, Op>(result, count, operands[0], operands[1]);
  } else {
    map_loop<T, Op>(result, count, operands[0], operands[1], operands[2]);
  }
}

// The loop that applies `Op` to vectors of T.
template <class T, class Op>
LaneMap over(Op /*op*/) {
  return map_lanes<T, Op>;
}

template <class V>
HWY_INLINE V keeping_nan(V result, V a, V b) {
  if constexpr (std::is_same_v<V, Floats>) {
    return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), hn::Add(a, b), result);
  }
  return result;
}

HWY_INLINE Bits as_pred(auto mask) {
  return hn::IfThenElseZero(hn::RebindMask(Tag<uint32_t>(), mask), splat(1U));
}

// Calls use(T()) with the arithmetic type of the lanes that hold `type`.
auto with_lane_type(DType type, auto use) {
  if (is_float(type)) return use(float{});
  return is_signed_integer(type) ? use(int32_t{}) : use(uint32_t{});
}

// Calls use(op) with the vector form of a reducer.
auto with_reducer(Function reducer, auto use) {
  switch (reducer) {
    case Function::Add:
      return use([](auto a, auto b) HWY_ATTR { return hn::Add(a, b); });
    case Function::Multiply:
      return use([](auto a, auto b) HWY_ATTR { return hn::Mul(a, b); });
    case Function::Maximum:
      return use([](auto a, auto b) HWY_ATTR { return keeping_nan(hn::Max(a, b), a, b); });
    case Function::Minimum:
      return use([](auto a, auto b) HWY_ATTR { return keeping_nan(hn::Min(a, b), a, b); });
    case Function::And:
      return use([](auto a, auto b) HWY_ATTR { return hn::And(a, b); });
    case Function::Or:
      return use([](auto a, auto b) HWY_ATTR { return hn::Or(a, b); });
    case Function::Xor:
      return use([](auto a, auto b) HWY_ATTR { return hn::Xor(a, b); });
    default:
      bug("the function is a reducer");
  }
}

}  // namespace podemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
