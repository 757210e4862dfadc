#include <algorithm>

#include "base/errors.h"
#include "runtime/program/ops/rules.h"

namespace podemu {

Value pad(const Value& x, const Value& scalar, const std::vector<Padding>& paddings) {
  const auto is_sane = [](const Padding& it) {
    return it.interior >= 0 && it.interior <= UINT16_MAX &&
           std::min(it.low, it.high) >= -INT32_MAX && std::max(it.low, it.high) <= INT32_MAX;
  };
  if (scalar.shape != Shape{x.type(), {}} || paddings.size() != x.dims().size() ||
      !std::ranges::all_of(paddings, is_sane)) {
    throw BadInput(
        "pad: {} needs a scalar of its type, and for each dimension edges below 2^31 and an "
        "interior from 0 to 65535",
        to_string(x.shape));
  }
  op::Pad op;
  Dims dims;
  Dims firsts;  // Of the elements that negative edges leave.
  Dims limits;
  for (const auto& [low, high, interior] : paddings) {
    const int64_t size = x.dims()[dims.size()];
    const int64_t step = op.steps.emplace_back(interior + 1);
    dims.push_back(low + high + size + std::max<int64_t>(size - 1, 0) * interior);
    firsts.push_back(std::min(size, ceil_div(std::max<int64_t>(-low, 0), step)));
    limits.push_back(std::max(firsts.back(), size - ceil_div(std::max<int64_t>(-high, 0), step)));
    op.starts.push_back(low + firsts.back() * step);
  }
  Value kept = slice(x, firsts, limits);
  if (kept.dims() == dims) return kept;
  if (kept.shape.elements() == 0) return broadcast(scalar, dims, {});
  return x.builder->append(op, {x.type(), dims}, {kept, scalar});
}

Gradient backward(const op::Pad& op, const Backward& node, size_t which) {
  Dims limits = node.operands[0].dims();
  for (size_t dim = 0; dim < limits.size(); ++dim)
    limits[dim] = op.starts[dim] + (limits[dim] - 1) * op.steps[dim] + 1;
  Value inner = slice(node.gradient, op.starts, limits, op.steps);
  if (which == 0) return inner;
  const Dims all = dim_range(0, inner.shape.rank());
  const Value total = sum(node.gradient, all);
  return total - sum(inner, all);
}

}  // namespace podemu
