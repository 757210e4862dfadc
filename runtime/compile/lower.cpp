#include <algorithm>
#include <map>

#include "base/errors.h"
#include "chip/indexed.h"
#include "chip/movement.h"
#include "chip/mxu/mxu_kernel.h"
#include "chip/sparse/sparse_kernel.h"
#include "chip/vector/vector_kernel.h"
#include "runtime/compile/lone_program.h"
#include "runtime/compile/passes.h"

namespace podemu {
namespace {

class Lowering {
 public:
  Lowering(const Program& program, const Topology& topology, Precision precision)
      : program_(program),
        topology_(topology),
        precision_(precision),
        graph_(fold_views(program)) {}

  Executable lower() {
    for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
      if (std::holds_alternative<op::Parameter>(graph_.nodes[node].op)) buffer_of(node);
    }
    for (Cluster& cluster : fuse(graph_)) {
      node_ = &graph_.nodes[cluster.nodes.back()];
      Step step = cluster.fusion
                      ? Step{std::make_shared<VectorKernel>(std::move(*cluster.fusion))}
                      : std::visit([&](const auto& op) { return step_for(op); }, node_->op);
      for (const int node : cluster.inputs) step.inputs.push_back(buffer_of(node));
      for (const int node : cluster.outputs) step.outputs.push_back(buffer_of(node));
      if (!step.nested.programs.empty()) add_scratch(step);
      if (step.sparse) place_buffers(step, std::get<op::Sparse>(node_->op));
      step.label = node_->label;
      executable_.steps.push_back(std::move(step));
    }
    executable_.parameters = program_.parameters;
    for (size_t i = 0; i < program_.results.size(); ++i) {
      executable_.results.push_back(program_.nodes[program_.results[i].node].shape);
      executable_.replaced_parameters.push_back(program_.results[i].replaces);
      executable_.result_buffers.push_back(buffer_of(graph_.results[i]));
    }
    return std::move(executable_);
  }

 private:
  int buffer_of(int index) {
    const auto [known, is_new] =
        buffers_.try_emplace(index, static_cast<int>(executable_.buffers.size()));
    if (!is_new) return known->second;
    const FlatNode& node = graph_.nodes[index];
    Buffer buffer{.size = node.shape.bytes(), .label = to_string(node.shape) + " " + node.label};
    if (const auto* parameter = std::get_if<op::Parameter>(&node.op)) {
      buffer.home = Buffer::Home::Parameter;
      buffer.place = parameter->index;
    } else if (const auto* constant = std::get_if<op::Constant>(&node.op)) {
      buffer.home = Buffer::Home::Constant;
      buffer.place = std::ssize(executable_.constants);
      executable_.constants.push_back(constant->value);
    } else if (std::holds_alternative<op::PartitionId>(node.op)) {
      buffer.home = Buffer::Home::PartitionId;
    }
    executable_.buffers.push_back(std::move(buffer));
    return known->second;
  }

  Shape operand(size_t which) const {
    const Access& access = node_->operands[which];
    return {graph_.nodes[access.node].shape.type, access.layout.dims};
  }

  Step step_for(const op::Dot& op) const {
    const int64_t batch_rank = std::ssize(op.dims.left_batch);
    const int64_t depth_rank = std::ssize(op.dims.left_contracted);
    const Shape left = operand(0);
    const Shape right = operand(1);
    const int64_t batch = product(pick(left.dims, dim_range(0, batch_rank)));
    const int64_t k = product(pick(left.dims, dim_range(left.rank() - depth_rank, depth_rank)));
    const Product wanted{batch,
                         left.elements() / batch / k,
                         k,
                         right.elements() / batch / k,
                         {left.type, node_->operands[0].layout},
                         {right.type, node_->operands[1].layout},
                         node_->shape.type,
                         op.precision.value_or(precision_)};
    return {.kernel = std::make_shared<MxuKernel>(wanted), .uses_mxu = true};
  }

  // Equal collectives share a schedule, so that the timeline prices it once.
  Step step_for(const op::Communicate& op) {
    std::vector<std::shared_ptr<const Schedule>>& schedules = executable_.schedules;
    const auto [known, is_new] =
        schedule_numbers_.try_emplace({collective_of(op, operand(0), node_->shape), op.groups},
                                      static_cast<int>(schedules.size()));
    if (is_new)
      schedules.push_back(make_schedule(topology_, known->first.first, program_.groups[op.groups]));
    return {.schedule = schedules[known->second], .schedule_number = known->second};
  }

  static Step step_for(const op::Wait& /*op*/) { return {}; }

  Step step_for(const op::Sparse& op) {
    if (op.stage == SparseStage::Create) {
      const auto layout = std::make_shared<TableLayout>(op.spec, program_.chips);
      return {.kernel = std::make_shared<SparseKernel>(layout, op.stage, op.roles),
              .sparse = {{op.stage}}};
    }
    const int lookup = lookup_of(op);
    Step step{.sparse = {{op.stage, lookup}}};
    if (!is_exchange(op.stage)) {
      step.kernel =
          std::make_shared<SparseKernel>(executable_.lookups[lookup].layout, op.stage, op.roles);
      step.is_aside = op.spec.unit != EmbeddingUnit::TensorCore;
      return step;
    }
    const Collective even{CollectiveKind::AllToAll, Function::Maximum, DType::U32,
                          round_up(node_->shape.elements(), program_.chips), Algorithm::Direct};
    step.is_aside = op.spec.unit == EmbeddingUnit::Host;
    step.schedule_number = static_cast<int>(executable_.schedules.size());
    step.schedule = executable_.schedules.emplace_back(
        make_schedule(topology_, even, whole_slice(program_.chips)));
    return step;
  }

  int lookup_of(const op::Sparse& op) {
    std::vector<LookupSite>& sites = executable_.lookups;
    for (const LookupSite& site : sites) {
      if (site.parameters.tables == op.parameters.tables && site.layout->spec() != op.spec)
        throw BadInput("parameter {} is used as the tables of two Embeddings; give each its own",
                       op.parameters.tables);
    }
    const auto number =
        std::ranges::find(sites, op.parameters, &LookupSite::parameters) - sites.begin();
    if (number == std::ssize(sites))
      sites.push_back({std::make_shared<TableLayout>(op.spec, program_.chips), op.parameters});
    return static_cast<int>(number);
  }

  // What travels has the size of the step's ids. Only what the TensorCores use leaves a host.
  void place_buffers(const Step& step, const op::Sparse& op) {
    using enum SparseStage;
    Buffer& output = executable_.buffers[step.outputs[0]];
    if (is_exchange(op.stage) || op.stage == Fetch || op.stage == Reduce)
      output.home = Buffer::Home::Varying;
    if (op.spec.unit != EmbeddingUnit::Host) return;
    output.host_only = op.stage != Combine && op.stage != Densify;
    for (size_t i = 0; i < op.roles.size(); ++i) {
      if (op.roles[i] == SparseRole::Rows) executable_.buffers[step.inputs[i]].host_only = true;
    }
  }

  Step step_for(const op::Concatenate& op) const {
    std::vector<Shape> pieces(node_->operands.size());
    for (size_t i = 0; i < pieces.size(); ++i) pieces[i] = operand(i);
    return {concatenate_kernel(pieces, op.dimension)};
  }

  Step step_for(const op::DynamicSlice& /*op*/) const {
    return {dynamic_slice_kernel(operand(0), node_->shape.dims)};
  }
  Step step_for(const op::DynamicUpdateSlice& /*op*/) const {
    return {dynamic_update_kernel(operand(0), operand(1).dims)};
  }
  Step step_for(const op::Gather& /*op*/) const {
    return {gather_kernel(Boxes::rows(operand(0), operand(1).elements()))};
  }
  Step step_for(const op::ScatterAdd& /*op*/) const {
    return {scatter_kernel(Boxes::rows(operand(0), operand(1).elements()), Function::Add)};
  }
  Step step_for(const op::GatherBoxes& op) const {
    return {gather_kernel({operand(0), op.sizes, op.unit, operand(1).elements()})};
  }
  Step step_for(const op::ScatterBoxes& op) const {
    return {scatter_kernel({operand(0), op.sizes, op.unit, operand(1).elements()}, op.reducer)};
  }
  Step step_for(const op::Pad& op) const {
    return {
        pad_kernel(node_->shape,
                   Layout::dense(node_->shape.dims).sliced(op.starts, operand(0).dims, op.steps))};
  }

  Step step_for(const op::Sort& op) const {
    const int64_t length = operand(0).dims.back();
    Sorting sorting{operand(0).elements() / length, length, node_->shape.dims.back(), op.keys};
    for (size_t i = op.keys; i < node_->operands.size(); ++i)
      sorting.payloads.push_back(operand(i).type);
    return {sort_kernel(sorting)};
  }

  Step step_for(const op::Loop& op) const {
    const Nested nested{{compile_alone(*op.body, precision_)}, op.trips.value_or(1)};
    return {.kernel = loop_kernel(nested.programs[0]), .nested = nested};
  }

  Step step_for(const op::Branch& op) const {
    Nested nested;
    for (const auto& program : op.programs)
      nested.programs.push_back(compile_alone(*program, precision_));
    return {.kernel = branch_kernel(nested.programs), .nested = nested};
  }

  // As an output that nothing reads, it is planned and counted like any other buffer.
  void add_scratch(Step& step) {
    Bytes size;
    for (const auto& program : step.nested.programs) size = std::max(size, program->scratch_size);
    step.outputs.push_back(static_cast<int>(executable_.buffers.size()));
    executable_.buffers.push_back({.size = size, .label = "inside " + node_->label});
  }
  static Step step_for(const auto& /*op*/) {
    bug("the op was folded or fused before it is lowered");
  }

  const Program& program_;
  const Topology& topology_;
  Precision precision_;
  FlatGraph graph_;
  const FlatNode* node_ = nullptr;
  Executable executable_;
  std::map<int, int> buffers_;  // By node.
  std::map<std::pair<Collective, int>, int> schedule_numbers_;
};

}  // namespace

Executable lower(const Program& program, const Topology& topology, Precision precision) {
  return Lowering(program, topology, precision).lower();
}

}  // namespace podemu
