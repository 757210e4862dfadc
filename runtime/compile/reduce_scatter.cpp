#include <algorithm>

#include "runtime/compile/lone_program.h"
#include "runtime/compile/passes.h"
#include "runtime/program/builder.h"

namespace podemu {
namespace {

// Which nodes follow from the chip's id and constants alone.
std::vector<bool> known_in_advance(const Program& program) {
  std::vector<bool> known;
  known.reserve(program.nodes.size());
  for (const Node& node : program.nodes) {
    known.push_back(
        !std::holds_alternative<op::Parameter>(node.op) &&
        !std::holds_alternative<op::Communicate>(node.op) &&
        !std::holds_alternative<op::Dot>(node.op) && !std::holds_alternative<op::Loop>(node.op) &&
        !std::holds_alternative<op::Branch>(node.op) &&
        std::ranges::all_of(node.operands, [&](int operand) { return known[operand]; }));
  }
  return known;
}

// The dimension along which `slice` keeps, on every chip, the block of that chip's rank.
std::optional<int64_t> scattered_dimension(const Program& program, const Node& slice,
                                           const Groups& groups, const std::vector<bool>& known) {
  const Dims& whole = program.nodes[slice.operands[0]].shape.dims;
  const int64_t dimension = std::ranges::mismatch(whole, slice.shape.dims).in1 - whole.begin();
  if (dimension == std::ssize(whole) || !known[slice.operands[1 + dimension]]) return std::nullopt;
  Dims blocks_joined = slice.shape.dims;
  blocks_joined[dimension] *= std::ssize(groups[0]);
  if (blocks_joined != whole) return std::nullopt;

  const Evaluator start(program, {slice.operands[1 + dimension]});
  for (const std::vector<ChipId>& group : groups) {
    for (int64_t rank = 0; rank < std::ssize(group); ++rank) {
      if (group.size() != groups[0].size() ||
          start.on(group[rank])[0].values()[0] !=
              static_cast<double>(rank * slice.shape.dims[dimension]))
        return std::nullopt;
    }
  }
  return dimension;
}

}  // namespace

Program form_reduce_scatters(Program program) {
  const std::vector<bool> known = known_in_advance(program);
  std::vector<int> readers(program.nodes.size());
  for (const ProgramResult& result : program.results) ++readers[result.node];
  for (const Node& node : program.nodes) {
    for (const int operand : node.operands) ++readers[operand];
  }

  ProgramBuilder builder(program.chips);
  for (const Groups& groups : program.groups) builder.intern(groups);
  std::vector<Value> values;
  const auto rewritten = [&](const Node& node) -> std::optional<Value> {
    if (!std::holds_alternative<op::DynamicSlice>(node.op) || readers[node.operands[0]] > 1)
      return std::nullopt;
    const Node& source = program.nodes[node.operands[0]];
    const auto* sum = std::get_if<op::Communicate>(&source.op);
    if (sum == nullptr || sum->kind != CollectiveKind::AllReduce) return std::nullopt;
    const Groups& groups = program.groups[sum->groups];
    const auto dimension = scattered_dimension(program, node, groups, known);
    if (!dimension) return std::nullopt;
    return reduce_scatter(values[source.operands[0]], groups, *dimension, sum->reducer);
  };
  for (const Node& node : program.nodes) {
    builder.label(node.label);
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const int operand : node.operands) operands.push_back(values[operand]);
    const std::optional<Value> scattered = rewritten(node);
    values.push_back(scattered ? *scattered : builder.append(node.op, node.shape, operands));
  }
  program.nodes = builder.program().nodes;
  for (ProgramResult& result : program.results) result.node = values[result.node].node;
  return program;
}

}  // namespace podemu
