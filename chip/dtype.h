#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace podemu {

// Element types, named as in XLA's HLO. Only embedding ops take the last two: ids, and a chip's
// tables, whose elements are the floats that they take of its HBM.
enum class DType : uint8_t { Pred, S8, S16, S32, U8, U16, U32, BF16, F32, S64, Tables };

std::string_view name(DType type);
DType parse_dtype(std::string_view text);  // Throws BadInput.
int64_t width(DType type);                 // In bytes.

constexpr bool is_for_embeddings(DType type) { return type >= DType::S64; }
constexpr bool is_float(DType type) { return type == DType::BF16 || type == DType::F32; }
constexpr bool is_signed_integer(DType type) {
  return type == DType::S8 || type == DType::S16 || type == DType::S32;
}

// The host's view of one element. A double holds all values exactly, but those of s64 past 2^53.
double read_element(DType type, const std::byte* element);
// Floats round as on the chip; integers saturate.
void write_element(DType type, std::byte* element, double value);

}  // namespace podemu
