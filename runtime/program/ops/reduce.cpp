#include <algorithm>

#include "base/errors.h"
#include "runtime/program/ops/rules.h"

namespace podemu {

Value reduce(Function reducer, const Value& x, Dims dimensions) {
  require_dimensions("reduce", dimensions, x.shape);
  if (!is_reducer(reducer) || !is_defined_on(reducer, x.type())) {
    throw BadInput("reduce: {} cannot be reduced with {}", name(x.type()), name(reducer));
  }
  std::ranges::sort(dimensions);
  const Shape shape{x.type(), pick(x.dims(), other_dims(x.shape.rank(), dimensions))};
  const int64_t terms = product(pick(x.dims(), dimensions));
  if (terms == 0) return x.builder->filled(shape, identity_of(reducer, x.type()));
  if (terms == 1) return reshape(x, shape.dims);
  return x.builder->append(op::Reduce{reducer, dimensions}, shape, {x});
}

Gradient backward(const op::Reduce& op, const Backward& node, size_t /*which*/) {
  const Value& x = node.operands[0];
  const auto spread = [&](const Value& reduced) {
    return broadcast(reduced, x.dims(), other_dims(x.shape.rank(), op.dimensions));
  };
  if (op.reducer == Function::Add) return spread(node.gradient);
  if (op.reducer == Function::Multiply) {
    throw BadInput("gradients: a product over a dimension has none here; sum logarithms instead");
  }
  // Elements that tie for a maximum or minimum share its gradient, as in JAX.
  const Value wins = convert(equal(x, spread(node.result)), x.type());
  return wins * spread(node.gradient / sum(wins, op.dimensions));
}

}  // namespace podemu
