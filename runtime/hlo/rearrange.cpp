#include <algorithm>
#include <ranges>

#include "runtime/hlo/optimize.h"
#include "runtime/program/ops/rules.h"

namespace podemu::hlo {
namespace {

// Copies a program node by node. Where one reads the only use of a collective or a product, that is
// made anew in a better form; the first copy is then dead.
class Rearranger {
 public:
  explicit Rearranger(const Program& program)
      : program_(program), builder_(program.chips), readers_(program.nodes.size()) {
    for (const Groups& groups : program.groups) builder_.intern(groups);
    for (const ProgramResult& result : program.results) ++readers_[result.node];
    for (const Node& node : program.nodes) {
      for (const int operand : node.operands) ++readers_[operand];
    }
  }

  Program rearranged() {
    for (const Node& node : program_.nodes) {
      builder_.label(node.label);
      const std::optional<Value> better = improve(node);
      values_.push_back(better ? *better : copy(node, operands_of(node), node.shape));
    }
    Program program = program_;
    program.nodes = builder_.program().nodes;
    for (ProgramResult& result : program.results) result.node = values_[result.node].node;
    return program;
  }

 private:
  static constexpr int kFurthest = 4;  // Ops between the two.

  std::vector<Value> operands_of(const Node& node) const {
    return node.operands | std::views::transform([&](int operand) { return values_[operand]; }) |
           std::ranges::to<std::vector>();
  }

  Value copy(const Node& node, const std::vector<Value>& operands, const Shape& shape) {
    return builder_.append(node.op, shape, operands);
  }

  // Null, unless the node is such an op and has one reader.
  template <class Op>
  const Op* lone(int node) const {
    return readers_[node] == 1 ? std::get_if<Op>(&program_.nodes[node].op) : nullptr;
  }
  bool is_lone(int node, CollectiveKind kind) const {
    const auto* collective = lone<op::Communicate>(node);
    return collective != nullptr && collective->kind == kind;
  }

  std::optional<Value> improve(const Node& node) {
    if (const auto* turn = std::get_if<op::Transpose>(&node.op))
      return transposed(node.operands[0], turn->order);
    if (std::holds_alternative<op::DynamicSlice>(node.op) &&
        leads_to_sum(node.operands[0], kFurthest)) {
      const std::vector<Value> operands = operands_of(node);
      return sliced(node.operands[0], {operands.begin() + 1, operands.end()}, node.shape.dims,
                    kFurthest);
    }
    const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
    if (elementwise == nullptr || elementwise->function != Function::Convert ||
        width(node.shape.type) >= width(program_.nodes[node.operands[0]].shape.type))
      return std::nullopt;
    return narrowed(node.operands[0], node.shape.type, kFurthest);
  }

  // A gradient is often a product, summed over the chips, with its two sides the other way round.
  std::optional<Value> transposed(int index, const Dims& order) {
    const Node& node = program_.nodes[index];
    if (is_lone(index, CollectiveKind::AllReduce) && lone<op::Dot>(node.operands[0]) != nullptr) {
      const std::optional<Value> terms = transposed(node.operands[0], order);
      return terms.transform([&](const Value& term) { return copy(node, {term}, term.shape); });
    }
    const auto* product = lone<op::Dot>(index);
    if (product == nullptr) return std::nullopt;
    const auto& [left_contracted, right_contracted, left_batch, right_batch] = product->dims;
    const std::vector<Value> sides = operands_of(node);
    const int64_t batch = std::ssize(left_batch);
    const int64_t left_end = sides[0].shape.rank() - std::ssize(left_contracted);
    const Dims swapped =
        joined(joined(dim_range(0, batch), dim_range(left_end, node.shape.rank() - left_end)),
               dim_range(batch, left_end - batch));
    if (order != swapped) return std::nullopt;
    return dot(sides[1], sides[0], {right_contracted, left_contracted, right_batch, left_batch},
               {node.shape.type, product->precision});
  }

  // Weights are gathered in the type in which they are used.
  std::optional<Value> narrowed(int index, DType type, int reach) {
    const Node& node = program_.nodes[index];
    const auto again = [&](const Value& narrow) {
      return copy(node, {narrow}, {type, node.shape.dims});
    };
    if (is_lone(index, CollectiveKind::AllGather))
      return again(narrowed(node.operands[0], type, reach)
                       .value_or(convert(values_[node.operands[0]], type)));
    if (reach == 0 ||
        (lone<op::Reshape>(index) == nullptr && lone<op::Transpose>(index) == nullptr))
      return std::nullopt;
    return narrowed(node.operands[0], type, reach - 1).transform(again);
  }

  bool leads_to_sum(int index, int reach) const {
    if (is_lone(index, CollectiveKind::AllReduce)) return true;
    return reach > 0 &&
           (lone<op::Elementwise>(index) != nullptr || lone<op::Transpose>(index) != nullptr) &&
           std::ranges::any_of(program_.nodes[index].operands,
                               [&](int operand) { return leads_to_sum(operand, reach - 1); });
  }

  // A slice right after an all-reduce can become a reduce-scatter.
  Value sliced(int index, const std::vector<Value>& starts, const Dims& sizes, int reach) {
    const Node& node = program_.nodes[index];
    const bool is_as_it_was = builder_.program().nodes[values_[index].node].op == node.op;
    if (is_lone(index, CollectiveKind::AllReduce) || !is_as_it_was || !leads_to_sum(index, reach))
      return dynamic_slice(values_[index], starts, sizes);
    if (const auto* turn = lone<op::Transpose>(index)) {
      const Dims back = inverse_order(turn->order);
      const auto before = back | std::views::transform([&](int64_t dim) { return starts[dim]; }) |
                          std::ranges::to<std::vector>();
      return transpose(sliced(node.operands[0], before, pick(sizes, back), reach - 1), turn->order);
    }
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const int operand : node.operands)
      operands.push_back(sliced(operand, starts, sizes, reach - 1));
    return copy(node, operands, {node.shape.type, sizes});
  }

  const Program& program_;
  ProgramBuilder builder_;
  std::vector<int> readers_;
  std::vector<Value> values_;
};

}  // namespace

Program rearrange(const Program& program) { return Rearranger(program).rearranged(); }

}  // namespace podemu::hlo
