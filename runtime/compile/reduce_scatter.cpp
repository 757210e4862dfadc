#include <algorithm>
#include <cstring>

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
        !std::holds_alternative<op::Dot>(node.op) &&
        std::ranges::all_of(node.operands, [&](int operand) { return known[operand]; }));
  }
  return known;
}

// The value on each chip of a scalar that is known in advance, computed by the chips' own kernels.
std::vector<double> on_each_chip(Program program, int scalar, const Topology& topology) {
  program.results = {{scalar, std::nullopt}};
  const Executable executable = lower(simplify(program), topology, Precision::Default);
  std::vector<std::vector<std::byte>> memory;
  for (const Buffer& buffer : executable.buffers) {
    if (buffer.home == Buffer::Home::Constant) {
      memory.push_back(executable.constants[buffer.place].data);
    } else {
      memory.emplace_back(buffer.home == Buffer::Home::Parameter ? 0 : buffer.size.count);
    }
  }
  const auto addresses = [&](const std::vector<int>& buffers) {
    std::vector<std::byte*> found(buffers.size());
    std::ranges::transform(buffers, found.begin(),
                           [&](int buffer) { return memory[buffer].data(); });
    return found;
  };
  Workers caller;
  std::vector<double> values;
  for (int32_t chip = 0; chip < program.chips; ++chip) {
    for (size_t buffer = 0; buffer < memory.size(); ++buffer) {
      if (executable.buffers[buffer].home == Buffer::Home::PartitionId)
        std::memcpy(memory[buffer].data(), &chip, sizeof chip);
    }
    for (const Step& step : executable.steps)
      step.kernel->run(addresses(step.inputs), addresses(step.outputs), caller);
    values.push_back(
        read_element(executable.results[0].type, memory[executable.result_buffers[0]].data()));
  }
  return values;
}

// The dimension along which `slice` keeps, on every chip, the block of that chip's rank.
std::optional<int64_t> scattered_dimension(const Program& program, const Node& slice,
                                           const Groups& groups, const std::vector<bool>& known,
                                           const Topology& topology) {
  const Dims& whole = program.nodes[slice.operands[0]].shape.dims;
  const int64_t dimension = std::ranges::mismatch(whole, slice.shape.dims).in1 - whole.begin();
  if (dimension == std::ssize(whole) || !known[slice.operands[1 + dimension]]) return std::nullopt;
  Dims blocks_joined = slice.shape.dims;
  blocks_joined[dimension] *= std::ssize(groups[0]);
  if (blocks_joined != whole) return std::nullopt;

  const std::vector<double> starts = on_each_chip(program, slice.operands[1 + dimension], topology);
  for (const std::vector<ChipId>& group : groups) {
    for (int64_t rank = 0; rank < std::ssize(group); ++rank) {
      if (group.size() != groups[0].size() ||
          starts[group[rank].value] != static_cast<double>(rank * slice.shape.dims[dimension]))
        return std::nullopt;
    }
  }
  return dimension;
}

}  // namespace

Program form_reduce_scatters(Program program, const Topology& topology) {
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
    const auto dimension = scattered_dimension(program, node, groups, known, topology);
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
