#include <algorithm>

#include "runtime/compile/passes.h"

namespace podemu {
namespace {

class ViewFolder {
 public:
  FlatGraph fold(const Program& program) {
    for (const Node& node : program.nodes) {
      node_ = &node;
      const bool is_empty = node.shape.elements() == 0 &&
                            !std::holds_alternative<op::Parameter>(node.op) &&
                            !std::holds_alternative<op::Communicate>(node.op) &&
                            !std::holds_alternative<op::Wait>(node.op);
      accesses_.push_back(is_empty ? add({op::Constant{{node.shape, {}}}, node.shape})
                                   : std::visit([&](const auto& op) { return fold(op); }, node.op));
    }
    for (const ProgramResult& result : program.results) {
      node_ = &program.nodes[result.node];
      const Access& access = accesses_[result.node];
      const bool can_be_result = is_whole(access) && !graph_.nodes[access.node].operands.empty() &&
                                 std::ranges::count(graph_.results, access.node) == 0;
      graph_.results.push_back(can_be_result ? access.node : copy(access).node);
    }
    return std::move(graph_);
  }

 private:
  const Access& operand(size_t which = 0) const { return accesses_[node_->operands[which]]; }
  bool is_iota(const Access& access) const {
    return std::holds_alternative<op::Iota>(graph_.nodes[access.node].op);
  }

  bool is_whole(const Access& access) const {
    return !is_iota(access) && access.layout.is_dense() &&
           access.layout.elements() == graph_.nodes[access.node].shape.elements();
  }

  Access add(FlatNode node) {
    node.label = node_->label;
    graph_.nodes.push_back(std::move(node));
    return {static_cast<int>(graph_.nodes.size()) - 1,
            Layout::dense(graph_.nodes.back().shape.dims)};
  }

  Access copy(const Access& access) {
    return add({op::Elementwise{Function::Convert},
                {graph_.nodes[access.node].shape.type, access.layout.dims},
                {access}});
  }

  Access fold(const op::Iota& op) {
    Access access = add({op, node_->shape});
    std::ranges::fill(access.layout.strides, 0);
    access.layout.strides[op.dimension] = 1;
    return access;
  }

  Access fold(const op::Broadcast& op) {
    return {operand().node, operand().layout.broadcast(node_->shape.dims, op.positions)};
  }
  Access fold(const op::Transpose& op) {
    return {operand().node, operand().layout.picked(op.order)};
  }
  Access fold(const op::Slice& op) {
    return {operand().node, operand().layout.sliced(op.starts, node_->shape.dims, op.steps)};
  }

  Access fold(const op::Barrier& /*op*/) {
    graph_.nodes[operand().node].is_fenced = true;
    return operand();
  }

  Access fold(const op::Reverse& op) {
    Access access = operand();
    Layout& layout = access.layout;
    for (const int64_t dim : op.dimensions) {
      layout.offset += (layout.dims[dim] - 1) * layout.strides[dim];
      layout.strides[dim] *= -1;
    }
    return access;
  }

  Access fold(const op::Windows& op) {
    Access access = operand();
    Dims& strides = access.layout.strides;
    strides.insert(strides.begin() + op.dimension, strides[op.dimension] * op.stride);
    strides[op.dimension + 1] *= op.dilation;
    access.layout.dims = node_->shape.dims;
    return access;
  }

  Access fold(const op::Reshape& /*op*/) {
    if (const auto layout = operand().layout.reshaped(node_->shape.dims))
      return {operand().node, *layout};
    return {copy(operand()).node, Layout::dense(node_->shape.dims)};
  }

  Access fold(const op::Elementwise& op) {
    FlatNode node{op, node_->shape};
    for (const int index : node_->operands) node.operands.push_back(accesses_[index]);
    return add(std::move(node));
  }

  // Whichever way it sums, the operand's last dimension stays last, so that loads are contiguous.
  Access fold(const op::Reduce& op) {
    const Layout& layout = operand().layout;
    const Dims kept = other_dims(std::ssize(layout.dims), op.dimensions);
    int64_t last = std::ssize(layout.dims) - 1;
    while (layout.dims[last] == 1) --last;
    const bool down = std::ranges::count(kept, last) > 0;
    const Dims& across = down ? kept : op.dimensions;
    const Access table{operand().node, layout.picked(joined(down ? op.dimensions : kept, across))};
    return add({op, node_->shape, {table}, {}, product(pick(layout.dims, across)), down});
  }

  Access fold(const op::Dot& op) {
    const auto arranged = [&](size_t which, const Dims& batch, const Dims& contracted) {
      const Access access = is_iota(operand(which)) ? copy(operand(which)) : operand(which);
      const Dims free = other_dims(std::ssize(access.layout.dims), joined(batch, contracted));
      return Access{access.node, access.layout.picked(joined(joined(batch, free), contracted))};
    };
    return add({op,
                node_->shape,
                {arranged(0, op.dims.left_batch, op.dims.left_contracted),
                 arranged(1, op.dims.right_batch, op.dims.right_contracted)}});
  }

  // Every other op reads dense arrays.
  Access fold(const auto& op) {
    FlatNode node{op, node_->shape};
    for (const int index : node_->operands) {
      const Access& access = accesses_[index];
      node.operands.push_back(is_whole(access) ? access : copy(access));
    }
    return add(std::move(node));
  }

  FlatGraph graph_;
  std::vector<Access> accesses_;  // By node of the program.
  const Node* node_ = nullptr;
};

}  // namespace

FlatGraph fold_views(const Program& program) { return ViewFolder().fold(program); }

}  // namespace podemu
