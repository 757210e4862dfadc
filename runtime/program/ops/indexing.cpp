#include <limits>

#include "base/errors.h"
#include "runtime/program/ops/rules.h"

namespace podemu {
namespace {

std::vector<Value> with_starts(std::string_view op, std::vector<Value> operands,
                               const std::vector<Value>& starts, const Dims& window) {
  const Shape array = operands[0].shape;
  bool valid = starts.size() == array.dims.size() && window.size() == array.dims.size();
  for (size_t dim = 0; valid && dim < starts.size(); ++dim) {
    valid = starts[dim].shape.rank() == 0 && window[dim] <= array.dims[dim];
    operands.push_back(as_index(op, starts[dim]));
  }
  if (!valid) {
    throw BadInput(
        "{}: needs a window that fits {}, which {} must be, and a scalar start for each dimension",
        op, to_string(array), to_string(window));
  }
  return operands;
}

Shape gathered_shape(std::string_view op, const Value& table, const Value& indices) {
  if (table.shape.rank() == 0 || table.dims()[0] == 0) {
    throw BadInput("{}: the table {} has no rows", op, to_string(table.shape));
  }
  return {table.type(), joined(indices.dims(), Dims(table.dims().begin() + 1, table.dims().end()))};
}

Value zeros_like(const Value& x) { return x.builder->filled(x.shape, 0); }

Value clamped_rows(const Value& indices, const Value& table) {
  return minimum(maximum(indices, 0), static_cast<double>(table.dims()[0] - 1));
}

}  // namespace

Value as_index(std::string_view op, const Value& index) {
  const DType type = index.type();
  if (is_float(type) || type == DType::Pred)
    throw BadInput("{}: indices must be integers, not {}", op, name(type));
  const Value from_below = type == DType::S64 ? maximum(index, -1) : index;
  const bool may_wrap = type == DType::U32 || is_wide(type);
  return convert(may_wrap ? minimum(from_below, std::numeric_limits<int32_t>::max()) : index,
                 DType::S32);
}

Value concatenate(const std::vector<Value>& pieces, int64_t dimension) {
  if (pieces.empty()) throw BadInput("concatenate: needs at least one piece");
  Shape shape = pieces[0].shape;
  require_dimensions("concatenate", {dimension}, shape);
  int64_t length = 0;
  for (const Value& piece : pieces) {
    if (piece.shape.rank() == shape.rank()) shape.dims[dimension] = piece.dims()[dimension];
    if (piece.shape != shape) {
      throw BadInput("concatenate: {} and {} may differ only in dimension {}",
                     to_string(pieces[0].shape), to_string(piece.shape), dimension);
    }
    length += shape.dims[dimension];
  }
  shape.dims[dimension] = length;
  return pieces[0].builder->append(op::Concatenate{dimension}, shape, pieces);
}

Gradient backward(const op::Concatenate& op, const Backward& node, size_t which) {
  Dims starts(node.result.shape.rank(), 0);
  for (size_t i = 0; i < which; ++i) starts[op.dimension] += node.operands[i].dims()[op.dimension];
  Dims limits = node.operands[which].dims();
  limits[op.dimension] += starts[op.dimension];
  return slice(node.gradient, starts, limits);
}

Value dynamic_slice(const Value& x, const std::vector<Value>& starts, const Dims& sizes) {
  return x.builder->append(op::DynamicSlice{}, {x.type(), sizes},
                           with_starts("dynamic-slice", {x}, starts, sizes));
}

Gradient backward(const op::DynamicSlice& /*op*/, const Backward& node, size_t /*which*/) {
  return dynamic_update_slice(zeros_like(node.operands[0]), node.gradient,
                              {node.operands.begin() + 1, node.operands.end()});
}

Value dynamic_update_slice(const Value& x, const Value& update, const std::vector<Value>& starts) {
  if (update.type() != x.type()) {
    throw BadInput("dynamic-update-slice: {} cannot go into {}; convert it",
                   to_string(update.shape), to_string(x.shape));
  }
  return x.builder->append(op::DynamicUpdateSlice{}, x.shape,
                           with_starts("dynamic-update-slice", {x, update}, starts, update.dims()));
}

Gradient backward(const op::DynamicUpdateSlice& /*op*/, const Backward& node, size_t which) {
  const std::vector<Value> starts(node.operands.begin() + 2, node.operands.end());
  const Value& update = node.operands[1];
  return which == 0 ? dynamic_update_slice(node.gradient, zeros_like(update), starts)
                    : dynamic_slice(node.gradient, starts, update.dims());
}

Value gather(const Value& table, const Value& indices) {
  return table.builder->append(op::Gather{}, gathered_shape("gather", table, indices),
                               {table, as_index("gather", indices)});
}

// A frequent row sums many gradients, which bf16 would soon stop counting.
Gradient backward(const op::Gather& /*op*/, const Backward& node, size_t /*which*/) {
  const Value& table = node.operands[0];
  const Value rows = convert(node.gradient, DType::F32);
  const Value indices = clamped_rows(node.operands[1], table);
  const Value sums =
      scatter_add(table.builder->filled({DType::F32, table.dims()}, 0), indices, rows);
  return convert(sums, table.type());
}

Value scatter_add(const Value& table, const Value& indices, const Value& rows) {
  const Shape expected = gathered_shape("scatter-add", table, indices);
  if (rows.shape != expected || !is_defined_on(Function::Add, rows.type())) {
    throw BadInput("scatter-add: the rows are {}, and must be numbers of shape {}",
                   to_string(rows.shape), to_string(expected));
  }
  return table.builder->append(op::ScatterAdd{}, table.shape,
                               {table, as_index("scatter-add", indices), rows});
}

Gradient backward(const op::ScatterAdd& /*op*/, const Backward& node, size_t which) {
  if (which == 0) return node.gradient;
  const Value& indices = node.operands[1];
  const Value was_added = equal(indices, clamped_rows(indices, node.result));
  const Value rows = gather(node.gradient, indices);
  return select(broadcast(was_added, rows.dims(), dim_range(0, indices.shape.rank())), rows, 0);
}

}  // namespace podemu
