#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/errors.h"
#include "chip/vector/elements.h"
#include "chip/vector/lanes.h"

namespace podemu {
namespace {

using enum Function;

// As it lies in lanes.
template <class E>
using Held = std::conditional_t<sizeof(E) >= sizeof(Lane), E,
                                std::conditional_t<std::is_signed_v<E>, int32_t, uint32_t>>;

template <class E>
using Group = std::array<Held<E>, kLaneGroup>;

template <class E>
Group<E> group_at(const LaneOperand& operand, int64_t first) {
  Group<E> group;
  std::memcpy(&group,
              reinterpret_cast<const Held<E>*>(operand.lanes) + (first & operand.index_mask),
              sizeof group);
  return group;
}

// On copies of whole groups, so that the compiler can vectorise it although arrays may overlap.
template <class Op, class... E>
void map_groups(Lane* result, const LaneOperand* operands, int64_t count) {
  using Result = decltype(Op()(E()...));
  for (int64_t first = 0; first < count; first += kLaneGroup) {
    Group<Result> results;
    [&]<size_t... kWhich>(std::index_sequence<kWhich...>) {
      const std::tuple<Group<E>...> groups{group_at<E>(operands[kWhich], first)...};
      for (int64_t i = 0; i < kLaneGroup; ++i)
        results[i] = +Op()(static_cast<E>(std::get<kWhich>(groups)[i])...);
    }(std::index_sequence_for<E...>());
    std::memcpy(reinterpret_cast<Held<Result>*>(result) + first, &results, sizeof results);
  }
}

template <class E, class Op>
LaneMap over(Op /*op*/) {
  if constexpr (std::is_invocable_v<Op, E>) {
    return map_groups<Op, E>;
  } else {
    return map_groups<Op, E, E>;
  }
}

// Signed integers wrap as unsigned ones do.
template <class E>
using Wrapping = std::conditional_t<std::is_integral_v<E>, uint64_t, E>;

template <class E>
auto with_reducer(Function reducer, auto use) {
  using W = Wrapping<E>;
  if (reducer == Add) return use([](E a, E b) -> E { return W(a) + W(b); });
  if (reducer == Multiply) return use([](E a, E b) -> E { return W(a) * W(b); });
  if (reducer == Maximum) return use([](E a, E b) { return a > b || std::isnan(a) ? a : b; });
  if (reducer == Minimum) return use([](E a, E b) { return a < b || std::isnan(a) ? a : b; });
  if constexpr (std::is_integral_v<E>) {
    if (reducer == And) return use([](E a, E b) -> E { return a & b; });
    if (reducer == Or) return use([](E a, E b) -> E { return a | b; });
    if (reducer == Xor) return use([](E a, E b) -> E { return a ^ b; });
  }
  bug("the function is a reducer");
}

template <class E>
LaneMap float_map(Function function) {
  switch (function) {
    case Remainder:
      return over<E>([](E a, E b) { return std::fmod(a, b); });
    case Power:
      return over<E>([](E a, E b) { return std::pow(a, b); });
    case Atan2:
      return over<E>([](E a, E b) { return std::atan2(a, b); });
    case Tan:
      return over<E>([](E a) { return std::tan(a); });
    case Cbrt:
      return over<E>([](E a) { return std::cbrt(a); });
    case Asin:
      return over<E>([](E a) { return std::asin(a); });
    case Acos:
      return over<E>([](E a) { return std::acos(a); });
    case Sinh:
      return over<E>([](E a) { return std::sinh(a); });
    case Cosh:
      return over<E>([](E a) { return std::cosh(a); });
    case Asinh:
      return over<E>([](E a) { return std::asinh(a); });
    case Acosh:
      return over<E>([](E a) { return std::acosh(a); });
    case Atanh:
      return over<E>([](E a) { return std::atanh(a); });
    default:
      bug("every function has a loop");
  }
}

LaneMap double_map(Function function) {
  using E = double;
  switch (function) {
    case Negate:
      return over<E>([](E a) { return -a; });
    case RoundNearestEven:
      return over<E>([](E a) { return std::nearbyint(a); });
    case Logistic:
      return over<E>([](E a) { return 1 / (1 + std::exp(-a)); });
    case Rsqrt:
      return over<E>([](E a) { return 1 / std::sqrt(a); });
    case Sine:
      return over<E>([](E a) { return std::sin(a); });
    case Cosine:
      return over<E>([](E a) { return std::cos(a); });
    case Divide:
      return over<E>([](E a, E b) { return a / b; });
    case Abs:
      return over<E>([](E a) { return std::abs(a); });
    case Floor:
      return over<E>([](E a) { return std::floor(a); });
    case Exp:
      return over<E>([](E a) { return std::exp(a); });
    case Expm1:
      return over<E>([](E a) { return std::expm1(a); });
    case Log:
      return over<E>([](E a) { return std::log(a); });
    case Log1p:
      return over<E>([](E a) { return std::log1p(a); });
    case Tanh:
      return over<E>([](E a) { return std::tanh(a); });
    case Sqrt:
      return over<E>([](E a) { return std::sqrt(a); });
    case Erf:
      return over<E>([](E a) { return std::erf(a); });
    default:
      return float_map<E>(function);
  }
}

// As in XLA, a negative exponent truncates the result.
template <class E>
E integer_power(E base, E exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && !std::cmp_equal(base, -1)) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(+base);
  for (std::make_unsigned_t<E> bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits % 2 == 1) result *= square;
  }
  return static_cast<E>(result);
}

// As in XLA, x / 0 has all bits set, x % 0 is x, overflow wraps, and shifts saturate.
template <class E>
LaneMap integer_map(Function function) {
  using U = std::make_unsigned_t<E>;
  using S = std::make_signed_t<E>;
  static constexpr U kBits = 8 * sizeof(E);
  switch (function) {
    case Divide:
      return over<E>([](E a, E b) -> E {
        if (b == 0) return ~U();
        return std::cmp_equal(b, -1) ? E(-U(a)) : a / b;
      });
    case Remainder:
      return over<E>([](E a, E b) -> E {
        if (b == 0) return a;
        return std::cmp_equal(b, -1) ? 0 : a % b;
      });
    case Power:
      return over<E>([](E a, E b) { return integer_power(a, b); });
    case ShiftRightArithmetic:
      return over<E>([](E a, E by) -> E { return S(a) >> std::min<U>(by, kBits - 1); });
    case PopulationCount:
      return over<E>([](E a) -> E { return std::popcount(U(a)); });
    case CountLeadingZeros:
      return over<E>([](E a) -> E { return std::countl_zero(U(a)); });
    default:
      break;
  }
  if constexpr (sizeof(E) > sizeof(Lane)) {
    if (function == Negate) return over<U>([](U a) { return -a; });
    if (function == Abs) return over<E>([](E a) -> E { return std::cmp_less(a, 0) ? -U(a) : a; });
    if (function == Not) return over<U>([](U a) { return ~a; });
    if (function == ShiftLeft) return over<U>([](U a, U by) { return by < kBits ? a << by : 0; });
    if (function == ShiftRightLogical)
      return over<U>([](U a, U by) { return by < kBits ? a >> by : 0; });
  }
  bug("every function has a loop");
}

// Null, unless floats and integers share it.
template <class E>
LaneMap wide_map(Function function) {
  using W = Wrapping<E>;
  if (is_reducer(function)) return with_reducer<E>(function, [](auto op) { return over<E>(op); });
  using Selection =
      decltype([](uint32_t when, uint64_t a, uint64_t b) { return when != 0 ? a : b; });
  switch (function) {
    case Subtract:
      return over<W>([](W a, W b) { return a - b; });
    case Equal:
      return over<E>([](E a, E b) { return a == b; });
    case NotEqual:
      return over<E>([](E a, E b) { return a != b; });
    case Less:
      return over<E>([](E a, E b) { return a < b; });
    case LessEqual:
      return over<E>([](E a, E b) { return a <= b; });
    case Select:
      return map_groups<Selection, uint32_t, uint64_t, uint64_t>;
    default:
      return nullptr;
  }
}

template <class To>
struct Conversion {
  static To operator()(auto x) { return converted<To>(x); }
};

template <class E, class Op>
void reduce_rows(Lane* results, const Lane* lanes, int64_t rows, int64_t columns) {
  const auto* next = reinterpret_cast<const E*>(lanes);
  for (int64_t row = 0; row < rows; ++row, next += columns)
    reinterpret_cast<E*>(results)[row] = std::accumulate(next + 1, next + columns, *next, Op());
}

}  // namespace

LaneMap plain_map(Function function, DType type) {
  return with_element_type(type, [&]<class E>(E) {
    if constexpr (sizeof(E) > sizeof(Lane)) {
      if (const LaneMap map = wide_map<E>(function)) return map;
    }
    if constexpr (std::is_integral_v<E>) {
      return integer_map<E>(function);
    } else {
      return type == DType::F64 ? double_map(function) : float_map<float>(function);
    }
  });
}

LaneMap plain_conversion(DType from, DType to) {
  return with_element_type(from, [&]<class Given>(Given) {
    using From = Held<Given>;
    if (to == DType::Pred) return over<From>([](From a) { return a != 0; });
    return with_element_type(
        to, []<class To>(To) -> LaneMap { return map_groups<Conversion<To>, From>; });
  });
}

RowsLoop wide_reducer(Function reducer, DType type) {
  const auto loop = [&]<class E>(E) {
    return with_reducer<E>(reducer, []<class Op>(Op) -> RowsLoop { return reduce_rows<E, Op>; });
  };
  if (type == DType::F64) return loop(double{});
  return type == DType::S64 ? loop(int64_t{}) : loop(uint64_t{});
}

RowsLoop wide_spreader() {
  return [](Lane* results, const Lane* lanes, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; ++row) {
      std::fill_n(reinterpret_cast<uint64_t*>(results) + row * columns, columns,
                  uint64_t{reinterpret_cast<const uint64_t*>(lanes)[row]});
    }
  };
}

}  // namespace podemu
