#include "chip/mxu/product.h"

#include "base/errors.h"
#include "base/text.h"

namespace podemu {

Precision parse_precision(std::string_view text) {
  const std::string name = lowercase(text);
  if (name == "default") return Precision::Default;
  if (name == "high") return Precision::High;
  if (name == "highest") return Precision::Highest;
  throw BadInput("'{}' is not a precision; use default, high or highest", text);
}

int64_t Product::passes() const {
  if (precision == Precision::Default) return 1;
  const int wide_operands = (left.type == DType::F32 ? 1 : 0) + (right.type == DType::F32 ? 1 : 0);
  const int64_t parts = precision == Precision::High ? 2 : 3;
  // A bf16 operand is its own only part. Of two split ones, only the larger terms are formed.
  if (wide_operands < 2) return wide_operands == 0 ? 1 : parts;
  return parts * (parts + 1) / 2;
}

}  // namespace podemu
