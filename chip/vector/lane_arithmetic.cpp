// Highway compiles this file once for each instruction set, by including it again.
#include "chip/vector/lanes.h"

#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/errors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "chip/vector/lane_arithmetic.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "chip/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace podemu::HWY_NAMESPACE {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// For the few functions that SIMD hardware lacks.
template <class T, T (*Op)(T, T)>
void map_scalars(Lane* result, const LaneOperand* operands, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T a = std::bit_cast<T>(operands[0].lanes[i & operands[0].index_mask]);
    const T b = std::bit_cast<T>(operands[1].lanes[i & operands[1].index_mask]);
    result[i] = std::bit_cast<uint32_t>(Op(a, b));
  }
}

// As in XLA, x / 0 has all bits set, x % 0 is x, and overflow wraps.
template <class T>
T integer_quotient(T a, T b) {
  return static_cast<T>(b == 0 ? -1 : int64_t{a} / int64_t{b});
}

template <class T>
T remainder_of(T a, T b) {
  if constexpr (std::is_same_v<T, float>) {
    return std::fmod(a, b);
  } else {
    return b == 0 ? a : static_cast<T>(int64_t{a} % int64_t{b});
  }
}

// Highway's Exp and Log cover only the finite part of their ranges.
HWY_INLINE Floats exp_of(Floats x) {
  const Floats finite = hn::Exp(Tag<float>(), hn::Min(x, splat(89.0F)));
  return keeping_nan(finite, x, x);
}

HWY_INLINE Floats log_of(Floats x) {
  Floats y = hn::Log(Tag<float>(), x);
  y = hn::IfThenElse(hn::Eq(x, splat(kInfinity)), x, y);
  y = hn::IfThenElse(hn::Eq(x, splat(0.0F)), splat(-kInfinity), y);
  return hn::IfThenElse(hn::Ge(x, splat(0.0F)), y, hn::NaN(Tag<float>()));
}

LaneMap float_function(Function function) {
  switch (function) {
    case Function::Floor:
      return over<float>([](Floats a) HWY_ATTR { return hn::Floor(a); });
    case Function::Exp:
      return over<float>([](Floats a) HWY_ATTR { return exp_of(a); });
    case Function::Log:
      return over<float>([](Floats a) HWY_ATTR { return log_of(a); });
    case Function::Tanh:
      return over<float>([](Floats a)
                             HWY_ATTR { return keeping_nan(hn::Tanh(Tag<float>(), a), a, a); });
    case Function::Logistic:
      return over<float>([](Floats a) HWY_ATTR {
        return hn::Div(splat(1.0F), hn::Add(splat(1.0F), exp_of(hn::Neg(a))));
      });
    case Function::Sqrt:
      return over<float>([](Floats a) HWY_ATTR { return hn::Sqrt(a); });
    case Function::Rsqrt:
      return over<float>([](Floats a) HWY_ATTR { return hn::Div(splat(1.0F), hn::Sqrt(a)); });
    case Function::Divide:
      return over<float>([](Floats a, Floats b) HWY_ATTR { return hn::Div(a, b); });
    default:
      bug("every function has a loop");
  }
}

// Shifts by the type's width or more give zero.
template <uint32_t kBits>
LaneMap shift_right() {
  return over<uint32_t>([](Bits a, Bits by) HWY_ATTR {
    const Bits value = hn::And(a, splat(~0U >> (32 - kBits)));
    return hn::IfThenElseZero(hn::Lt(by, splat(kBits)), hn::Shr(value, hn::And(by, splat(31U))));
  });
}

LaneMap integer_function(Function function, DType type) {
  switch (function) {
    case Function::Not:
      return over<uint32_t>([](Bits a) HWY_ATTR { return hn::Not(a); });
    case Function::Divide:
      return is_signed_integer(type) ? map_scalars<int32_t, integer_quotient>
                                     : map_scalars<uint32_t, integer_quotient>;
    case Function::ShiftLeft:
      return over<uint32_t>([](Bits a, Bits by) HWY_ATTR {
        return hn::IfThenElseZero(hn::Lt(by, splat(32U)), hn::Shl(a, hn::And(by, splat(31U))));
      });
    case Function::ShiftRightLogical:
      if (width(type) == 4) return shift_right<32>();
      return width(type) == 2 ? shift_right<16>() : shift_right<8>();
    default:
      bug("every function has a loop");
  }
}

template <class T>
LaneMap typed_function(Function function, DType type) {
  if (is_reducer(function))
    return with_reducer(function, [](auto op) HWY_ATTR { return over<T>(op); });
  switch (function) {
    case Function::Negate:
      return over<std::conditional_t<std::is_unsigned_v<T>, int32_t, T>>(
          [](auto a) HWY_ATTR { return hn::Neg(a); });
    case Function::Abs:
      if constexpr (std::is_signed_v<T>) return over<T>([](auto a) HWY_ATTR { return hn::Abs(a); });
      return nullptr;
    case Function::Subtract:
      return over<T>([](auto a, auto b) HWY_ATTR { return hn::Sub(a, b); });
    case Function::Remainder:
      return map_scalars<T, remainder_of>;
    case Function::Equal:
      return over<T>([](auto a, auto b) HWY_ATTR { return as_pred(hn::Eq(a, b)); });
    case Function::NotEqual:
      return over<T>([](auto a, auto b) HWY_ATTR { return as_pred(hn::Not(hn::Eq(a, b))); });
    case Function::Less:
      return over<T>([](auto a, auto b) HWY_ATTR { return as_pred(hn::Lt(a, b)); });
    case Function::LessEqual:
      return over<T>([](auto a, auto b)
                         HWY_ATTR { return as_pred(hn::Or(hn::Lt(a, b), hn::Eq(a, b))); });
    default:
      return is_float(type) ? float_function(function) : integer_function(function, type);
  }
}

LaneMap find_map(Function function, DType operand) {
  if (function == Function::Select) {
    return over<uint32_t>([](Bits when, Bits a, Bits b)
                              HWY_ATTR { return hn::IfThenElse(hn::Eq(when, splat(0U)), b, a); });
  }
  return with_lane_type(operand,
                        [&]<class T>(T) HWY_ATTR { return typed_function<T>(function, operand); });
}

}  // namespace podemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace podemu {

LaneMap lane_map(Function function, DType operand, DType result) {
  if (function == Function::Convert) return lane_conversion(operand, result);
  if (function == Function::Bitcast) return lane_bitcast(operand, result);
  return PODEMU_DISPATCH(find_map)(function, operand);
}

}  // namespace podemu
#endif
