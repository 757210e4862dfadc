#include <algorithm>
#include <map>

#include "base/errors.h"
#include "runtime/program/builder.h"
#include "runtime/program/ops/rules.h"

namespace podemu {
namespace {

// Which nodes carry a gradient back to one of `sources`.
std::vector<bool> differentiable_nodes(const Program& program, const std::vector<Value>& sources) {
  std::vector<bool> carries(program.nodes.size());
  for (const Value& source : sources) carries[source.node] = true;
  for (size_t index = 0; index < carries.size(); ++index) {
    const Node& node = program.nodes[index];
    if (is_float(node.shape.type) &&
        std::ranges::any_of(node.operands, [&](int operand) { return carries[operand]; })) {
      carries[index] = true;
    }
  }
  return carries;
}

// The forward values that the backward pass reads. What was all-gathered is gathered again, since
// keeping it would undo the saving that it was sharded for.
class ForwardValues {
 public:
  explicit ForwardValues(ProgramBuilder& builder) : builder_(builder) {}

  Value operator()(int index) {
    if (const auto known = repeated_.find(index); known != repeated_.end()) return known->second;
    const Node node = builder_.program().nodes[index];
    const auto* collective = std::get_if<op::Communicate>(&node.op);
    const bool is_gather = collective != nullptr && collective->kind == CollectiveKind::AllGather;
    const bool is_view = std::holds_alternative<op::Reshape>(node.op) ||
                         std::holds_alternative<op::Transpose>(node.op);
    if (!is_gather && !is_view) return builder_.value_of(index);
    const Value source =
        is_gather ? builder_.value_of(node.operands[0]) : (*this)(node.operands[0]);
    return repeated_[index] = builder_.append(node.op, node.shape, {source});
  }

 private:
  ProgramBuilder& builder_;
  std::map<int, Value> repeated_;
};

Gradient operand_gradient(const Op& op, const Backward& node, size_t which) {
  return std::visit(
      [&](const auto& typed) -> Gradient {
        if constexpr (requires { backward(typed, node, which); }) {
          return backward(typed, node, which);
        } else {
          throw BadInput(
              "gradients: windows, sorts and imported ops have none here; put stop_gradient round "
              "them");
        }
      },
      op);
}

}  // namespace

std::vector<Value> gradients(const Value& loss, const std::vector<Value>& with_respect_to) {
  if (!is_float(loss.type()) || loss.shape.rank() != 0) {
    throw BadInput("gradients: the loss must be a float scalar, not {}; sum it first",
                   to_string(loss.shape));
  }
  ProgramBuilder& builder = *loss.builder;
  for (const Value& source : with_respect_to) {
    if (source.builder != &builder || !is_float(source.type())) {
      throw BadInput("gradients: {} is not a float array of the loss's program",
                     to_string(source.shape));
    }
  }
  const std::vector<bool> carries = differentiable_nodes(builder.program(), with_respect_to);
  std::vector<Gradient> sums(carries.size());
  sums[loss.node] = builder.scalar(loss.type(), 1);

  ForwardValues forward(builder);
  for (int index = loss.node; index >= 0; --index) {
    const Gradient& arriving = sums[index];
    if (!arriving || builder.program().nodes[index].operands.empty()) continue;
    const Node node = builder.program().nodes[index];  // A copy, because the rules add nodes.
    builder.label("gradient of " + node.label);
    Backward context{{}, builder.value_of(index), *arriving};
    for (const int operand : node.operands) context.operands.push_back(forward(operand));
    for (size_t which = 0; which < node.operands.size(); ++which) {
      if (!carries[node.operands[which]]) continue;
      const Gradient part = operand_gradient(node.op, context, which);
      Gradient& total = sums[node.operands[which]];
      if (part) total = total ? *total + *part : *part;
    }
  }

  std::vector<Value> results;
  results.reserve(with_respect_to.size());
  for (const Value& source : with_respect_to) {
    results.push_back(sums[source.node].value_or(builder.filled(source.shape, 0)));
  }
  return results;
}

Value stop_gradient(const Value& x) { return x.builder->append(op::GradientGate{}, x.shape, {x}); }

Gradient backward(const op::GradientGate& op, const Backward& node, size_t /*which*/) {
  if (!op.groups) return std::nullopt;
  const Groups groups = node.result.builder->program().groups[*op.groups];
  return all_reduce(node.gradient, groups);
}

}  // namespace podemu
