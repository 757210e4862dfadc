#include <cmath>

#include "base/errors.h"
#include "runtime/program/ops/rules.h"

namespace podemu {

Value in_total_order(const Value& x) {
  if (x.type() == DType::Pred) return convert(x, DType::U8);
  Value bits = bitcast(x, unsigned_type(x.type()));
  if (bits.type() == x.type()) return bits;
  const double sign = std::ldexp(1.0, static_cast<int>(8 * width(x.type()) - 1));
  Value flipped = bits ^ sign;
  if (!is_float(x.type())) return flipped;
  const Value inverted = apply(Function::Not, {bits});
  return select(less(bits, sign), flipped, inverted);
}

std::vector<Value> sort_by(const std::vector<SortKey>& keys, const std::vector<Value>& payloads,
                           std::optional<int64_t> kept) {
  if (keys.empty() || payloads.empty() || payloads[0].shape.rank() == 0)
    throw BadInput("sort: needs a key and a payload, of at least one dimension");
  Dims dims = payloads[0].dims();
  std::vector<Value> operands;
  for (const auto& [values, descends] : keys) {
    const Value ascending = in_total_order(values);
    const Value key = descends ? apply(Function::Not, {ascending}) : ascending;
    if (is_wide(key.type())) operands.push_back(convert(key >> 32, DType::U32));
    operands.push_back(convert(key, DType::U32));
  }
  const op::Sort op{static_cast<int>(operands.size())};
  operands.append_range(payloads);
  for (const Value& operand : operands) {
    if (operand.dims() != dims)
      throw BadInput("sort: {} and {} must have the same dimensions", to_string(payloads[0].shape),
                     to_string(operand.shape));
  }
  if (dims.back() > INT32_MAX || kept.value_or(0) < 0 || kept > dims.back())
    throw BadInput("sort: rows have fewer than 2^31 elements, and {} of {} cannot be kept",
                   kept.value_or(dims.back()), dims.back());
  dims.back() = kept.value_or(dims.back());
  std::vector<Shape> shapes;
  shapes.reserve(payloads.size());
  for (const Value& payload : payloads) shapes.push_back({payload.type(), dims});
  return payloads[0].builder->append_many(op, shapes, operands);
}

}  // namespace podemu
