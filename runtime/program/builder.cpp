#include "runtime/program/builder.h"

#include <algorithm>

#include "base/errors.h"
#include "runtime/program/ops/rules.h"

namespace podemu {
namespace {

void require_ordinary(const Shape& shape) {
  if (shape.type != DType::Tables) return;
  throw BadInput("{} is only for embedding ops, which take it straight from a parameter",
                 to_string(shape));
}

}  // namespace

void ProgramBuilder::require_own(const Value& value) const {
  if (value.builder != this) {
    throw BadInput("a value of another program was used; pass it as a result and a parameter");
  }
}

Value ProgramBuilder::append(Op op, Shape shape, const std::vector<Value>& operands) {
  require_sane(shape);
  const bool is_sparse = std::holds_alternative<op::Sparse>(op);
  if (!is_sparse && !std::holds_alternative<op::Parameter>(op)) require_ordinary(shape);
  Node node{std::move(op), std::move(shape), {}, label_};
  for (const Value& operand : operands) {
    require_own(operand);
    if (!is_sparse) require_ordinary(operand.shape);
    node.operands.push_back(operand.node);
  }
  program_.nodes.push_back(std::move(node));
  return value_of(static_cast<int>(program_.nodes.size()) - 1);
}

std::vector<Value> ProgramBuilder::append_many(Op op, const std::vector<Shape>& shapes,
                                               const std::vector<Value>& operands) {
  std::vector<Value> results{append(std::move(op), shapes.at(0), operands)};
  for (int number = 1; number < std::ssize(shapes); ++number)
    results.push_back(append(op::OtherResult{number}, shapes[number], {results[0]}));
  return results;
}

int ProgramBuilder::intern(const Groups& groups) {
  const auto number = std::ranges::find(program_.groups, groups) - program_.groups.begin();
  if (number == std::ssize(program_.groups)) program_.groups.push_back(groups);
  return static_cast<int>(number);
}

Value ProgramBuilder::parameter(const Shape& shape) {
  Value value = append(op::Parameter{static_cast<int>(program_.parameters.size())}, shape, {});
  program_.parameters.push_back(shape);
  return value;
}

Value ProgramBuilder::constant(Tensor value) {
  const Shape shape = value.shape;
  if (std::ssize(value.data) != shape.bytes().count) {
    throw BadInput("constant: {} takes {} bytes, not {}", to_string(shape), shape.bytes().count,
                   value.data.size());
  }
  return append(op::Constant{std::move(value)}, shape, {});
}

Value ProgramBuilder::filled(const Shape& shape, double value) {
  return broadcast(constant(Tensor::of({shape.type, {}}, {value})), shape.dims, {});
}

Value ProgramBuilder::iota(const Shape& shape, int64_t dimension) {
  require_dimensions("iota", {dimension}, shape);
  return convert(append(op::Iota{dimension}, {DType::S32, shape.dims}, {}), shape.type);
}

Value ProgramBuilder::partition_id() { return append(op::PartitionId{}, {DType::U32, {}}, {}); }

int ProgramBuilder::output(const Value& value) {
  require_own(value);
  // Tables cannot be copied, as a second result of one node would be.
  if (!std::holds_alternative<op::Sparse>(program_.nodes[value.node].op) ||
      std::ranges::count(program_.results, value.node, &ProgramResult::node) > 0)
    require_ordinary(value.shape);
  program_.results.push_back({value.node, std::nullopt});
  return static_cast<int>(program_.results.size()) - 1;
}

int ProgramBuilder::update(const Value& parameter, const Value& value) {
  require_own(parameter);
  const auto* target = std::get_if<op::Parameter>(&program_.nodes[parameter.node].op);
  if (target == nullptr) throw BadInput("update: only a parameter can be updated");
  if (parameter.shape != value.shape) {
    throw BadInput("update: parameter {} is {}, so its new value cannot be {}", target->index,
                   to_string(parameter.shape), to_string(value.shape));
  }
  for (const ProgramResult& result : program_.results) {
    if (result.replaces == target->index)
      throw BadInput("update: parameter {} is updated twice", target->index);
  }
  const int number = output(value);
  program_.results.back().replaces = target->index;
  return number;
}

void require_dimensions(std::string_view op, const Dims& dimensions, const Shape& shape) {
  if (std::ssize(other_dims(shape.rank(), dimensions)) + std::ssize(dimensions) != shape.rank()) {
    throw BadInput("{}: {} are not distinct dimensions of {}", op, to_string(dimensions),
                   to_string(shape));
  }
}

}  // namespace podemu
