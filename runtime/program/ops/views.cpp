#include <algorithm>

#include "base/errors.h"
#include "runtime/program/ops/rules.h"

namespace podemu {
namespace {

// Puts zeros between and around the elements along one dimension, undoing a slice of it.
Value spread_out(Value x, int64_t dim, int64_t start, int64_t step, int64_t size) {
  const auto zeros_along = [&](const Value& like, int64_t along, int64_t count) {
    Shape shape = like.shape;
    shape.dims[along] = count;
    return like.builder->filled(shape, 0);
  };
  Dims dims = x.dims();
  if (step > 1) {
    Dims apart = dims;
    apart.insert(apart.begin() + dim + 1, {1});
    x = reshape(x, apart);
    dims[dim] *= step;
    x = reshape(concatenate({x, zeros_along(x, dim + 1, step - 1)}, dim + 1), dims);
    dims[dim] = std::min(dims[dim], size - start);
    x = slice(x, Dims(dims.size(), 0), dims);
  }
  if (dims[dim] == size) return x;
  return concatenate({zeros_along(x, dim, start), x, zeros_along(x, dim, size - start - dims[dim])},
                     dim);
}

}  // namespace

Dims inverse_order(const Dims& order) {
  Dims inverse(order.size());
  for (int64_t place = 0; place < std::ssize(order); ++place) inverse[order[place]] = place;
  return inverse;
}

Value broadcast(const Value& x, const Dims& dims, const Dims& positions) {
  const Shape shape{x.type(), dims};
  require_dimensions("broadcast", positions, shape);
  if (pick(dims, positions) != x.dims() || !std::ranges::is_sorted(positions)) {
    throw BadInput("broadcast: {} is not dimensions {} of {}, in ascending order",
                   to_string(x.shape), to_string(positions), to_string(shape));
  }
  return dims == x.dims() ? x : x.builder->append(op::Broadcast{positions}, shape, {x});
}

Gradient backward(const op::Broadcast& op, const Backward& node, size_t /*which*/) {
  return sum(node.gradient, other_dims(node.result.shape.rank(), op.positions));
}

Value reshape(const Value& x, const Dims& dims) {
  if (dims == x.dims()) return x;
  if (product(dims) != x.shape.elements()) {
    throw BadInput("reshape: {} and {} differ in their number of elements", to_string(x.shape),
                   to_string(dims));
  }
  return x.builder->append(op::Reshape{}, {x.type(), dims}, {x});
}

Gradient backward(const op::Reshape& /*op*/, const Backward& node, size_t /*which*/) {
  return reshape(node.gradient, node.operands[0].dims());
}

Value transpose(const Value& x, const Dims& order) {
  require_dimensions("transpose", order, x.shape);
  if (std::ssize(order) != x.shape.rank()) {
    throw BadInput("transpose: {} does not name every dimension of {}", to_string(order),
                   to_string(x.shape));
  }
  if (std::ranges::is_sorted(order)) return x;
  return x.builder->append(op::Transpose{order}, {x.type(), pick(x.dims(), order)}, {x});
}

Gradient backward(const op::Transpose& op, const Backward& node, size_t /*which*/) {
  return transpose(node.gradient, inverse_order(op.order));
}

Value slice(const Value& x, const Dims& starts, const Dims& limits, Dims steps) {
  const size_t rank = x.dims().size();
  if (steps.empty()) steps.assign(rank, 1);
  bool valid = starts.size() == rank && limits.size() == rank && steps.size() == rank;
  Dims sizes;
  for (size_t dim = 0; valid && dim < rank; ++dim) {
    valid = 0 <= starts[dim] && starts[dim] <= limits[dim] && limits[dim] <= x.dims()[dim] &&
            steps[dim] > 0;
    if (valid) sizes.push_back(ceil_div(limits[dim] - starts[dim], steps[dim]));
  }
  if (!valid) {
    throw BadInput("slice: from {} to {} in steps of {} does not lie within {}", to_string(starts),
                   to_string(limits), to_string(steps), to_string(x.shape));
  }
  return sizes == x.dims() ? x
                           : x.builder->append(op::Slice{starts, steps}, {x.type(), sizes}, {x});
}

Value reverse(const Value& x, const Dims& dimensions) {
  require_dimensions("reverse", dimensions, x.shape);
  return dimensions.empty() ? x : x.builder->append(op::Reverse{dimensions}, x.shape, {x});
}

Gradient backward(const op::Reverse& op, const Backward& node, size_t /*which*/) {
  return reverse(node.gradient, op.dimensions);
}

Value windows(const Value& x, int64_t dimension, int64_t size, int64_t stride, int64_t dilation) {
  require_dimensions("windows", {dimension}, x.shape);
  if (size < 0 || std::min(stride, dilation) < 1 || std::max({size, stride, dilation}) > INT32_MAX)
    throw BadInput(
        "windows: need a size from 0, and a stride and a dilation from 1, all below 2^31");
  Dims dims = x.dims();
  const int64_t room = dims[dimension] - (size == 0 ? 0 : (size - 1) * dilation + 1);
  dims[dimension] = size;
  dims.insert(dims.begin() + dimension, room < 0 ? 0 : room / stride + 1);
  return x.builder->append(op::Windows{dimension, stride, dilation}, {x.type(), dims}, {x});
}

Gradient backward(const op::Slice& op, const Backward& node, size_t /*which*/) {
  Value gradient = node.gradient;
  for (int64_t dim = 0; dim < gradient.shape.rank(); ++dim) {
    gradient =
        spread_out(gradient, dim, op.starts[dim], op.steps[dim], node.operands[0].dims()[dim]);
  }
  return gradient;
}

}  // namespace podemu
