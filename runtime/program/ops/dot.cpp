#include <algorithm>

#include "base/errors.h"
#include "runtime/program/ops/rules.h"

namespace podemu {
namespace {

// One operand's dimensions, by their part in a dot.
struct Roles {
  Dims batch;
  Dims contracted;
  Dims free;

  Roles(const Shape& shape, const Dims& batch_dims, const Dims& contracted_dims)
      : batch(batch_dims),
        contracted(contracted_dims),
        free(other_dims(shape.rank(), joined(batch, contracted))) {}
};

}  // namespace

Value dot(const Value& left, const Value& right, const DotDims& dims, DotOptions options) {
  require_dimensions("dot", joined(dims.left_batch, dims.left_contracted), left.shape);
  require_dimensions("dot", joined(dims.right_batch, dims.right_contracted), right.shape);
  const Roles l(left.shape, dims.left_batch, dims.left_contracted);
  const Roles r(right.shape, dims.right_batch, dims.right_contracted);
  if (pick(left.dims(), l.batch) != pick(right.dims(), r.batch) ||
      pick(left.dims(), l.contracted) != pick(right.dims(), r.contracted)) {
    throw BadInput("dot: dimensions {} of {} must have the sizes of dimensions {} of {}",
                   to_string(joined(l.batch, l.contracted)), to_string(left.shape),
                   to_string(joined(r.batch, r.contracted)), to_string(right.shape));
  }
  const Shape shape{options.result.value_or(left.type()),
                    joined(pick(left.dims(), joined(l.batch, l.free)), pick(right.dims(), r.free))};
  if (!is_for_the_mxu(left.type()) || !is_for_the_mxu(right.type()) ||
      !is_for_the_mxu(shape.type)) {
    throw BadInput("dot: the MXU takes and gives f32 or bf16; convert {} and {}",
                   to_string(left.shape), to_string(right.shape));
  }
  if (product(pick(left.dims(), l.contracted)) == 0) return left.builder->filled(shape, 0);
  return left.builder->append(op::Dot{dims, options.precision}, shape, {left, right});
}

Value matmul(const Value& left, const Value& right, DotOptions options) {
  return dot(left, right, {{left.shape.rank() - 1}, {0}}, options);
}

Gradient backward(const op::Dot& op, const Backward& node, size_t which) {
  const Roles l(node.operands[0].shape, op.dims.left_batch, op.dims.left_contracted);
  const Roles r(node.operands[1].shape, op.dims.right_batch, op.dims.right_contracted);
  const Roles& own = which == 0 ? l : r;
  const Roles& other = which == 0 ? r : l;
  const Dims batch = dim_range(0, std::ssize(own.batch));
  const int64_t first_shared = std::ssize(batch) + (which == 0 ? std::ssize(l.free) : 0);
  const Dims shared = dim_range(first_shared, std::ssize(other.free));

  // The other operand's contracted dimensions come out in its own order, not in that of the pairs.
  Dims pairs = dim_range(0, std::ssize(other.contracted));
  std::ranges::sort(pairs, {}, [&](int64_t pair) { return other.contracted[pair]; });
  const Dims contracted = pick(own.contracted, pairs);

  // Of the two orders of operands, take the one that leaves the last dimension last, so that the
  // transpose which follows keeps whole rows together.
  const Value& x = node.operands[which];
  const Value& y = node.operands[1 - which];
  const DotOptions options{x.type(), op.precision};
  if (!own.free.empty() && own.free.back() == x.shape.rank() - 1) {
    return transpose(dot(y, node.gradient, {other.free, shared, other.batch, batch}, options),
                     inverse_order(joined(joined(own.batch, contracted), own.free)));
  }
  return transpose(dot(node.gradient, y, {shared, other.free, batch, other.batch}, options),
                   inverse_order(joined(joined(own.batch, own.free), contracted)));
}

}  // namespace podemu
