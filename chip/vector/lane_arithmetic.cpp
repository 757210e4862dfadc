// Highway compiles this file once for each instruction set, by including it again.
#include "chip/vector/lanes.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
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

// The error of rounding 1 + x cancels in the quotient.
HWY_INLINE Floats log1p_of(Floats x) {
  const Floats sum = hn::Add(x, splat(1.0F));
  const Floats kept = hn::Sub(sum, splat(1.0F));
  return hn::IfThenElse(hn::Or(hn::Eq(kept, splat(0.0F)), hn::Eq(x, splat(kInfinity))), x,
                        hn::Mul(log_of(sum), hn::Div(x, kept)));
}

HWY_INLINE Floats expm1_of(Floats x) {
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(1.0F)), hn::Expm1(Tag<float>(), x),
                        hn::Sub(exp_of(x), splat(1.0F)));
}

// Highway's are for arguments up to 39,000. Each lane's result depends on that lane alone.
template <bool kIsSine>
HWY_INLINE Floats wave_of(Floats x) {
  constexpr float kLargest = 39000;
  const Floats near = kIsSine ? hn::Sin(Tag<float>(), x) : hn::Cos(Tag<float>(), x);
  const auto is_near = hn::Lt(hn::Abs(x), splat(kLargest));
  if (hn::AllTrue(Tag<float>(), is_near)) return near;
  std::array<float, kLaneGroup> far{};
  hn::StoreU(x, Tag<float>(), far.data());
  for (float& value : far) value = kIsSine ? std::sin(value) : std::cos(value);
  return hn::IfThenElse(is_near, near, hn::LoadU(Tag<float>(), far.data()));
}

// Taylor's series below 1, and from there formula 7.1.26 of Abramowitz and Stegun.
HWY_INLINE Floats erf_of(Floats x) {
  constexpr int kTerms = 10;
  static constexpr auto kSeries = [] {
    std::array<float, kTerms> series{};
    double term = 2 * std::numbers::inv_sqrtpi;
    for (int n = 0; n < kTerms; ++n, term /= -n)
      series[kTerms - 1 - n] = static_cast<float>(term / (2 * n + 1));
    return series;
  }();
  const auto polynomial = [](const auto& coefficients, Floats at) HWY_ATTR {
    Floats sum = splat(0.0F);
    for (const float coefficient : coefficients) sum = hn::MulAdd(sum, at, splat(coefficient));
    return sum;
  };
  const Floats square = hn::Mul(x, x);
  const Floats t = hn::Div(splat(1.0F), hn::MulAdd(hn::Abs(x), splat(0.3275911F), splat(1.0F)));
  constexpr std::array kTail{1.061405429F,  -1.453152027F, 1.421413741F,
                             -0.284496736F, 0.254829592F,  0.0F};
  const Floats far = hn::Sub(splat(1.0F), hn::Mul(polynomial(kTail, t), exp_of(hn::Neg(square))));
  return hn::IfThenElse(hn::Lt(square, splat(1.0F)), hn::Mul(x, polynomial(kSeries, square)),
                        hn::CopySign(far, x));
}

LaneMap float_function(Function function) {
  switch (function) {
    case Function::RoundNearestEven:
      return over<float>([](Floats a) HWY_ATTR { return hn::Round(a); });
    case Function::Expm1:
      return over<float>([](Floats a) HWY_ATTR { return expm1_of(a); });
    case Function::Log1p:
      return over<float>([](Floats a) HWY_ATTR { return log1p_of(a); });
    case Function::Sine:
      return over<float>([](Floats a) HWY_ATTR { return wave_of<true>(a); });
    case Function::Cosine:
      return over<float>([](Floats a) HWY_ATTR { return wave_of<false>(a); });
    case Function::Erf:
      return over<float>([](Floats a) HWY_ATTR { return erf_of(a); });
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
      return plain_map(function, DType::F32);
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

#if HWY_HAVE_FLOAT64
// A double holds the quotient of two s32 closely enough to truncate it.
template <bool kGivesRemainder>
void divide_signed(Lane* result, const LaneOperand* operands, int64_t count) {
  const hn::CappedTag<double, kLaneGroup> wide;
  const hn::Rebind<int32_t, decltype(wide)> tag;
  for (int64_t i = 0; i < count; i += static_cast<int64_t>(hn::Lanes(tag))) {
    const auto at = [&](LaneOperand operand) HWY_ATTR {
      return hn::LoadU(tag,
                       reinterpret_cast<const int32_t*>(operand.lanes + (i & operand.index_mask)));
    };
    const auto a = at(operands[0]);
    const auto b = at(operands[1]);
    auto quotient = hn::DemoteTo(tag, hn::Div(hn::PromoteTo(wide, a), hn::PromoteTo(wide, b)));
    quotient = hn::IfThenElse(hn::Eq(b, hn::Set(tag, -1)), hn::Neg(a), quotient);
    quotient = hn::IfThenElse(hn::Eq(b, hn::Zero(tag)), hn::Set(tag, -1), quotient);
    hn::StoreU(kGivesRemainder ? hn::Sub(a, hn::Mul(quotient, b)) : quotient, tag,
               reinterpret_cast<int32_t*>(result + i));
  }
}
#endif

LaneMap integer_function(Function function, DType type) {
#if HWY_HAVE_FLOAT64
  if (type != DType::U32 && function == Function::Divide) return divide_signed<false>;
  if (type != DType::U32 && function == Function::Remainder) return divide_signed<true>;
#endif
  switch (function) {
    case Function::Not:
      return over<uint32_t>([](Bits a) HWY_ATTR { return hn::Not(a); });
    case Function::ShiftLeft:
      return over<uint32_t>([](Bits a, Bits by) HWY_ATTR {
        return hn::IfThenElseZero(hn::Lt(by, splat(32U)), hn::Shl(a, hn::And(by, splat(31U))));
      });
    case Function::ShiftRightLogical:
      if (width(type) == 4) return shift_right<32>();
      return width(type) == 2 ? shift_right<16>() : shift_right<8>();
    default:
      return plain_map(function, type);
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
  if (is_wide(operand)) return plain_map(function, operand);
  return PODEMU_DISPATCH(find_map)(function, operand);
}

}  // namespace podemu
#endif
