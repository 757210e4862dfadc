#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "chip/dtype.h"

namespace podemu {

// What the vector unit does to each element. Semantics are those of the HLO op of the same name.
enum class Function : uint8_t {
  Convert,
  Bitcast,
  Negate,
  Abs,
  Floor,
  Exp,
  Log,
  Tanh,
  Logistic,
  Sqrt,
  Rsqrt,
  Not,
  Add,
  Subtract,
  Multiply,
  Divide,
  Remainder,
  Maximum,
  Minimum,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRightLogical,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Select,
  // Checkpoints hash these numbers, so new ones go at the end.
  RoundNearestEven,
  Expm1,
  Log1p,
  Sine,
  Cosine,
  Erf,
  Tan,
  Cbrt,
  Asin,
  Acos,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Atan2,
  Power,
  ShiftRightArithmetic,
  PopulationCount,
  CountLeadingZeros,
};

std::string_view name(Function function);
std::optional<Function> function_named(std::string_view text);
int arity(Function function);
bool is_defined_on(Function function, DType type);
bool is_comparison(Function function);

// ALU operations for one element.
int64_t alu_operations(Function function);

// Whether reductions and collectives can combine with it: it is associative and commutative.
bool is_reducer(Function function);
// The value that a reducer leaves unchanged, for write_element.
double identity_of(Function reducer, DType type);

}  // namespace podemu
