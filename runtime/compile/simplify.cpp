#include <algorithm>
#include <map>

#include "runtime/compile/passes.h"

namespace podemu {
namespace {

std::vector<bool> needed_nodes(const Program& program) {
  std::vector<bool> needed(program.nodes.size());
  for (const ProgramResult& result : program.results) needed[result.node] = true;
  for (size_t index = needed.size(); index-- > 0;) {
    const Node& node = program.nodes[index];
    // An unused parameter still takes up HBM, and a wait takes time.
    if (std::holds_alternative<op::Parameter>(node.op) || std::holds_alternative<op::Wait>(node.op))
      needed[index] = true;
    if (!needed[index]) continue;
    for (const int operand : node.operands) needed[operand] = true;
  }
  // An op writes all its results.
  for (size_t index = 0; index < needed.size(); ++index) {
    const Node& node = program.nodes[index];
    if (std::holds_alternative<op::OtherResult>(node.op)) needed[index] = needed[node.operands[0]];
  }
  return needed;
}

size_t hash_of(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

// It tells apart what a program has thousands of with the same operands.
size_t fingerprint(const Op& op) {
  if (const auto* parameter = std::get_if<op::Parameter>(&op)) return ~size_t{0} - parameter->index;
  if (const auto* wall = std::get_if<op::Barrier>(&op)) return ~size_t{0} - wall->number;
  if (const auto* slice = std::get_if<op::Slice>(&op))
    return hash_of(std::as_bytes(std::span(slice->starts)));
  const auto* constant = std::get_if<op::Constant>(&op);
  return constant == nullptr ? op.index() : hash_of(constant->value.data);
}

}  // namespace

Program simplify(const Program& program) {
  const std::vector<bool> needed = needed_nodes(program);
  Program simple{program.chips, {}, program.groups, program.parameters, program.results};
  std::vector<int> renamed(program.nodes.size());
  std::map<std::pair<size_t, std::vector<int>>, std::vector<int>> alike;

  for (size_t index = 0; index < program.nodes.size(); ++index) {
    if (!needed[index]) continue;
    Node node = program.nodes[index];
    for (int& operand : node.operands) operand = renamed[operand];
    if (std::holds_alternative<op::GradientGate>(node.op)) {
      renamed[index] = node.operands[0];
      continue;
    }
    // A collective that is written twice may be meant to save memory between the two. Tables
    // that begin alike are still two.
    const bool may_merge =
        !std::holds_alternative<op::Communicate>(node.op) && node.shape.type != DType::Tables;
    std::vector<int>& candidates = alike[{fingerprint(node.op), node.operands}];
    const auto same = std::ranges::find_if(candidates, [&](int earlier) {
      return simple.nodes[earlier].op == node.op && simple.nodes[earlier].shape == node.shape;
    });
    if (may_merge && same != candidates.end()) {
      renamed[index] = *same;
    } else {
      renamed[index] = static_cast<int>(simple.nodes.size());
      candidates.push_back(renamed[index]);
      simple.nodes.push_back(std::move(node));
    }
  }
  for (ProgramResult& result : simple.results) result.node = renamed[result.node];
  return simple;
}

}  // namespace podemu
