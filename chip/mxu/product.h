#pragma once

#include <cstdint>
#include <string_view>

#include "chip/layout.h"

namespace podemu {

// How closely the MXU, which multiplies bf16, follows f32 operands.
enum class Precision : uint8_t {
  Default,  // One pass, on operands rounded to bf16.
  High,     // Three passes, on operands split into two bf16 parts.
  Highest,  // Six passes; as good as f32.
};

Precision parse_precision(std::string_view text);  // Throws BadInput.

// An operand seen as a batch of matrices whose rows run along the contracted dimension.
struct ProductOperand {
  DType type = DType::BF16;
  Layout layout;  // Batch dimensions, then free ones, then contracted ones.
};

// result[batch, m, n] = sum over k of left[batch, m, k] * right[batch, n, k], summed in f32.
struct Product {
  int64_t batch = 1;
  int64_t m = 1;
  int64_t k = 1;
  int64_t n = 1;
  ProductOperand left;
  ProductOperand right;
  DType result = DType::F32;
  Precision precision = Precision::Default;

  int64_t passes() const;
};

}  // namespace podemu
