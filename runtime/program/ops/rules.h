#pragma once

#include <string_view>
#include <vector>

#include "runtime/program/builder.h"

// What the files that define ops have in common.

namespace podemu {

// Throws BadInput unless `dimensions` are distinct dimensions of `shape`.
void require_dimensions(std::string_view op, const Dims& dimensions, const Shape& shape);

// Throws BadInput unless these are pairs of chips, with none twice a source or twice a target.
void require_pairs(std::string_view op, const Groups& pairs, int chips);

// As s32. Those that do not fit stay out of range.
Value as_index(std::string_view op, const Value& index);
// Unsigned integers of the same width, whose order is XLA's total order of x.
Value in_total_order(const Value& x);

// A node, and the gradient of the loss with respect to its result.
struct Backward {
  std::vector<Value> operands;
  Value result;
  Value gradient;
};

// The gradient with respect to operand `which`, or nothing if it is zero.
using Gradient = std::optional<Value>;
Gradient backward(const op::Elementwise& op, const Backward& node, size_t which);
Gradient backward(const op::Broadcast& op, const Backward& node, size_t which);
Gradient backward(const op::Reshape& op, const Backward& node, size_t which);
Gradient backward(const op::Transpose& op, const Backward& node, size_t which);
Gradient backward(const op::Slice& op, const Backward& node, size_t which);
Gradient backward(const op::Reverse& op, const Backward& node, size_t which);
Gradient backward(const op::Pad& op, const Backward& node, size_t which);
Gradient backward(const op::Concatenate& op, const Backward& node, size_t which);
Gradient backward(const op::DynamicSlice& op, const Backward& node, size_t which);
Gradient backward(const op::DynamicUpdateSlice& op, const Backward& node, size_t which);
Gradient backward(const op::Gather& op, const Backward& node, size_t which);
Gradient backward(const op::ScatterAdd& op, const Backward& node, size_t which);
Gradient backward(const op::Reduce& op, const Backward& node, size_t which);
Gradient backward(const op::Dot& op, const Backward& node, size_t which);
Gradient backward(const op::Communicate& op, const Backward& node, size_t which);
Gradient backward(const op::GradientGate& op, const Backward& node, size_t which);
Gradient backward(const op::Sparse& op, const Backward& node, size_t which);

// The order that undoes `order`.
Dims inverse_order(const Dims& order);

}  // namespace podemu
