// Highway compiles this file once for each instruction set, by including it again.
#include "chip/vector/lanes.h"

#include <algorithm>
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

template <class V>
HWY_INLINE V keeping_nan(V result, V a, V b) {
  if constexpr (std::is_same_v<V, Floats>) {
    return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), hn::Add(a, b), result);
  }
  return result;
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

// Truncates and saturates. NaN gives the largest value, as on a v4.
template <class Integer>
Lane saturate(float x) {
  using Limits = std::numeric_limits<Integer>;
  if (!(x < static_cast<float>(Limits::max()))) return Limits::max();
  return static_cast<int64_t>(std::max(x, static_cast<float>(Limits::min())));
}

template <class Integer>
void floats_to_integers(Lane* result, const LaneOperand* operands, int64_t count) {
  const LaneOperand operand = operands[0];
  for (int64_t i = 0; i < count; ++i) {
    result[i] = saturate<Integer>(std::bit_cast<float>(operand.lanes[i & operand.index_mask]));
  }
}

HWY_INLINE Bits as_pred(auto mask) {
  return hn::IfThenElseZero(hn::RebindMask(Tag<uint32_t>(), mask), splat(1U));
}

HWY_INLINE Floats unsigned_to_float(Bits x) {
  const Floats high = hn::ConvertTo(Tag<float>(), as<int32_t>(hn::ShiftRight<16>(x)));
  const Floats low = hn::ConvertTo(Tag<float>(), as<int32_t>(hn::And(x, splat(0xffffU))));
  return hn::Add(hn::Mul(high, splat(65536.0F)), low);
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

template <class T, class Op>
HWY_INLINE Lane reduce_row(const Lane* lanes, int64_t count) {
  const Tag<T> tag;
  const auto step = static_cast<int64_t>(hn::Lanes(tag));
  const LaneOperand row{lanes};
  auto sums = load<T>(row, 0);
  int64_t i = step;
  for (; i + 2 * step <= count; i += 2 * step) {
    sums = Op()(sums, Op()(load<T>(row, i), load<T>(row, i + step)));
  }
  for (; i < count; i += step) {
    sums = hn::IfThenElse(hn::FirstN(tag, count - i), Op()(sums, load<T>(row, i)), sums);
  }
  // Fold the lanes in halves. Rotating them keeps this in registers.
  for (int64_t half = step / 2; half > 0; half /= 2) {
    const auto from = hn::And(hn::Iota(Tag<int32_t>(), half), splat<int32_t>(step - 1));
    const auto upper = hn::TableLookupLanes(sums, hn::IndicesFromVec(tag, from));
    sums = hn::IfThenElse(hn::FirstN(tag, std::clamp<int64_t>(count - half, 0, half)),
                          Op()(sums, upper), sums);
  }
  return hn::GetLane(as<uint32_t>(sums));
}

template <class T, class Op>
void reduce_rows(Lane* results, const Lane* lanes, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    results[row] = reduce_row<T, Op>(lanes + row * columns, columns);
  }
}

LaneMap conversion(DType from, DType to) {
  if (to == DType::Pred) {
    return with_lane_type(from, []<class T>(T) HWY_ATTR {
      return over<T>([](auto a) HWY_ATTR { return as_pred(hn::Not(hn::Eq(a, splat(T{})))); });
    });
  }
  if (is_float(from) == is_float(to)) return nullptr;
  if (from == DType::U32)
    return over<uint32_t>([](Bits a) HWY_ATTR { return unsigned_to_float(a); });
  switch (to) {
    case DType::S8:
      return floats_to_integers<int8_t>;
    case DType::S16:
      return floats_to_integers<int16_t>;
    case DType::S32:
      return floats_to_integers<int32_t>;
    case DType::U8:
      return floats_to_integers<uint8_t>;
    case DType::U16:
      return floats_to_integers<uint16_t>;
    case DType::U32:
      return floats_to_integers<uint32_t>;
    default:
      return over<int32_t>([](auto a) HWY_ATTR { return hn::ConvertTo(Tag<float>(), a); });
  }
}

LaneMap bitcast(DType from, DType to) {
  if (from == to) return nullptr;
  if (from == DType::BF16)
    return over<uint32_t>([](Bits a) HWY_ATTR { return hn::ShiftRight<16>(a); });
  if (to == DType::BF16)
    return over<uint32_t>([](Bits a) HWY_ATTR { return hn::ShiftLeft<16>(a); });
  return nullptr;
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

LaneMap find_map(Function function, DType operand, DType result) {
  if (function == Function::Convert) return conversion(operand, result);
  if (function == Function::Bitcast) return bitcast(operand, result);
  if (function == Function::Select) {
    return over<uint32_t>([](Bits when, Bits a, Bits b)
                              HWY_ATTR { return hn::IfThenElse(hn::Eq(when, splat(0U)), b, a); });
  }
  return with_lane_type(operand,
                        [&]<class T>(T) HWY_ATTR { return typed_function<T>(function, operand); });
}

LaneMap find_narrower(DType type) {
  switch (type) {
    case DType::Pred:
      return over<uint32_t>([](Bits a) HWY_ATTR { return hn::And(a, splat(1U)); });
    case DType::S8:
      return over<int32_t>([](auto a)
                               HWY_ATTR { return hn::ShiftRight<24>(hn::ShiftLeft<24>(a)); });
    case DType::S16:
      return over<int32_t>([](auto a)
                               HWY_ATTR { return hn::ShiftRight<16>(hn::ShiftLeft<16>(a)); });
    case DType::U8:
      return over<uint32_t>([](Bits a) HWY_ATTR { return hn::And(a, splat(0xffU)); });
    case DType::U16:
      return over<uint32_t>([](Bits a) HWY_ATTR { return hn::And(a, splat(0xffffU)); });
    case DType::BF16:
      return over<uint32_t>([](Bits a) HWY_ATTR { return round_to_bf16(a); });
    default:
      return nullptr;
  }
}

LaneMap find_pair_map(Function reducer) {
  return with_reducer(reducer, []<class Op>(Op) HWY_ATTR {
    return over<uint32_t>([](Bits a, Bits b) HWY_ATTR {
      const Bits upper = splat(0xffff0000U);
      const Floats high = Op()(as<float>(hn::And(a, upper)), as<float>(hn::And(b, upper)));
      const Floats low = Op()(as<float>(hn::ShiftLeft<16>(a)), as<float>(hn::ShiftLeft<16>(b)));
      return hn::Or(round_to_bf16(as<uint32_t>(high)),
                    hn::ShiftRight<16>(round_to_bf16(as<uint32_t>(low))));
    });
  });
}

RowsLoop find_reducer(Function reducer, DType type) {
  return with_lane_type(type, [&]<class T>(T) HWY_ATTR {
    return with_reducer(reducer,
                        []<class Op>(Op) HWY_ATTR -> RowsLoop { return reduce_rows<T, Op>; });
  });
}

}  // namespace podemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace podemu {

HWY_EXPORT(find_map);
HWY_EXPORT(find_narrower);
HWY_EXPORT(find_pair_map);
HWY_EXPORT(find_reducer);

LaneMap lane_map(Function function, DType operand, DType result) {
  return HWY_DYNAMIC_DISPATCH(find_map)(function, operand, result);
}

LaneMap lane_narrower(DType type) { return HWY_DYNAMIC_DISPATCH(find_narrower)(type); }

LaneMap bf16_pair_map(Function reducer) { return HWY_DYNAMIC_DISPATCH(find_pair_map)(reducer); }

RowsLoop lane_reducer(Function reducer, DType type) {
  return HWY_DYNAMIC_DISPATCH(find_reducer)(reducer, type);
}

}  // namespace podemu
#endif
