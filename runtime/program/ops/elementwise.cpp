#include <numbers>

#include "base/errors.h"
#include "runtime/program/ops/rules.h"

namespace podemu {
namespace {

std::vector<Value> as_values(const Operand& a, const Operand& b, const Value* fallback) {
  const Value* model = a.value ? &*a.value : (b.value ? &*b.value : nullptr);
  if (model == nullptr && fallback == nullptr)
    throw BadInput("an op needs at least one operand that is a Value");
  ProgramBuilder& builder = *(model != nullptr ? model : fallback)->builder;
  const DType type = model != nullptr ? model->type() : DType::F32;
  const auto as_value = [&](const Operand& operand) {
    if (operand.value) return *operand.value;
    if (!is_float(type) && Tensor::of({type, {}}, {operand.number}).values()[0] != operand.number) {
      throw BadInput("the number {} is not a value of {}; convert the array first", operand.number,
                     name(type));
    }
    return builder.scalar(type, operand.number);
  };
  return {as_value(a), as_value(b)};
}

// Where the operands of a maximum or minimum tie, each gets half, as in JAX.
Value share_of_winner(const Backward& node, size_t which) {
  const Value tied = equal(node.operands[0], node.operands[1]);
  const Value share = select(tied, node.gradient * 0.5, node.gradient);
  return select(equal(node.operands[which], node.result), share, 0);
}

}  // namespace

Value apply(Function function, std::vector<Value> operands) {
  if (std::ssize(operands) != arity(function) || function <= Function::Bitcast) {
    throw BadInput("{} cannot be applied to {} operands", name(function), operands.size());
  }
  Shape shape = operands.back().shape;
  for (const Value& operand : operands) {
    if (operand.shape.rank() > 0) shape.dims = operand.dims();
  }
  for (Value& operand : operands) {
    const bool is_condition = function == Function::Select && &operand == &operands.front();
    const Shape expected{is_condition ? DType::Pred : shape.type, shape.dims};
    if (operand.shape.rank() == 0) operand = broadcast(operand, shape.dims, {});
    if (operand.shape != expected) {
      throw BadInput("{}: an operand is {} where {} is needed; convert or broadcast it",
                     name(function), to_string(operand.shape), to_string(expected));
    }
  }
  if (!is_defined_on(function, shape.type)) {
    throw BadInput("{} is not defined on {}; convert its operands", name(function),
                   name(shape.type));
  }
  if (is_comparison(function)) shape.type = DType::Pred;
  return operands[0].builder->append(op::Elementwise{function}, shape, operands);
}

Value binary(Function function, const Operand& a, const Operand& b) {
  return apply(function, as_values(a, b, nullptr));
}

Value select(const Value& when, const Operand& then, const Operand& otherwise) {
  const std::vector<Value> choices = as_values(then, otherwise, &when);
  return apply(Function::Select, {when, choices[0], choices[1]});
}

Value convert(const Value& x, DType type) {
  if (x.type() == type) return x;
  return x.builder->append(op::Elementwise{Function::Convert}, {type, x.dims()}, {x});
}

Value bitcast(const Value& x, DType type) {
  if (x.type() == type) return x;
  if (width(type) != width(x.type()) || type == DType::Pred || x.type() == DType::Pred) {
    throw BadInput("bitcast: {} and {} are not number types of one width", name(x.type()),
                   name(type));
  }
  if (is_float(type) && is_float(x.type())) return bitcast(bitcast(x, unsigned_type(type)), type);
  return x.builder->append(op::Elementwise{Function::Bitcast}, {type, x.dims()}, {x});
}

Gradient backward(const op::Elementwise& op, const Backward& node, size_t which) {
  const Value& g = node.gradient;
  const Value& x = node.operands[0];
  const Value& y = node.result;
  switch (op.function) {
    case Function::Convert:
      return convert(g, x.type());
    case Function::Negate:
      return -g;
    case Function::Abs:
      return select(less(x, 0), -g, g);
    case Function::Exp:
      return g * y;
    case Function::Log:
      return g / x;
    case Function::Tanh:
      return g * (1 - y * y);
    case Function::Logistic:
      return g * (y * (1 - y));
    case Function::Sqrt:
      return g * 0.5 / y;
    case Function::Rsqrt:
      return g * (-0.5 * y / x);
    case Function::Add:
      return g;
    case Function::Subtract:
      return which == 0 ? g : -g;
    case Function::Multiply:
      return g * node.operands[1 - which];
    case Function::Divide:
      return (which == 0 ? g : -g * y) / node.operands[1];
    case Function::Remainder:
      return which == 0 ? g : g * (y - x) / node.operands[1];
    case Function::Maximum:
    case Function::Minimum:
      return share_of_winner(node, which);
    case Function::Select:
      return which == 1 ? select(x, g, 0) : select(x, 0, g);
    case Function::Expm1:
      return g * (y + 1);
    case Function::Log1p:
      return g / (x + 1);
    case Function::Sine:
      return g * apply(Function::Cosine, {x});
    case Function::Cosine:
      return g * -apply(Function::Sine, {x});
    case Function::Erf:
      return g * (exponential(-(x * x)) * (2 * std::numbers::inv_sqrtpi));
    default:
      if (op.function <= Function::RoundNearestEven) return std::nullopt;
      throw BadInput("gradients: {} has none here; put stop_gradient round it", name(op.function));
  }
}

}  // namespace podemu
