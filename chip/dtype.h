#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace podemu {

// Element types, named as in XLA's HLO. Only embedding ops take a chip's tables, whose elements are
// the floats that they take of its HBM. Checkpoints hash these numbers, so new ones go at the end.
enum class DType : uint8_t {
  Pred,
  S8,
  S16,
  S32,
  U8,
  U16,
  U32,
  BF16,
  F32,
  S64,
  Tables,
  U64,
  F16,
  F64
};

std::string_view name(DType type);
std::optional<DType> dtype_named(std::string_view text);
// For the built-in workloads, which take the types that a TPU has. Throws BadInput.
DType parse_dtype(std::string_view text);
int64_t width(DType type);  // In bytes.

constexpr bool is_for_the_mxu(DType type) { return type == DType::BF16 || type == DType::F32; }
constexpr bool is_float(DType type) {
  return is_for_the_mxu(type) || type == DType::F16 || type == DType::F64;
}
constexpr bool is_wide(DType type) {
  return type == DType::S64 || type == DType::U64 || type == DType::F64;
}
constexpr bool is_signed_integer(DType type) {
  return type == DType::S8 || type == DType::S16 || type == DType::S32 || type == DType::S64;
}
// Of the same width.
DType unsigned_type(DType type);

// The host's view of one element. A double holds all values exactly, but integers past 2^53.
double read_element(DType type, const std::byte* element);
// Floats round as on the chip; integers saturate.
void write_element(DType type, std::byte* element, double value);

}  // namespace podemu
