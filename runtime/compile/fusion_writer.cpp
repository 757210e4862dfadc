#include "runtime/compile/fusion_writer.h"

#include <algorithm>
#include <map>

namespace podemu {
namespace {

using Kind = Fusion::Op::Kind;

class FusionWriter {
 public:
  FusionWriter(const FlatGraph& graph, int64_t elements, int64_t columns, Cluster& cluster)
      : graph_(graph),
        elements_(elements),
        cluster_(cluster),
        fusion_{elements / columns, columns} {}

  Fusion write() {
    for (const int index : cluster_.nodes) {
      const FlatNode& node = graph_.nodes[index];
      Fusion::Op op{.type = node.shape.type, .per_row = node.shape.elements() != elements_};
      for (const Access& access : node.operands) op.operands.push_back(read(access));
      if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) {
        op.kind = node.down_columns ? Kind::ReduceColumn : Kind::ReduceRow;
        op.function = reduce->reducer;
      } else {
        op.kind = Kind::Apply;
        op.function = std::get<op::Elementwise>(node.op).function;
      }
      computed_[index] = fusion_.add(std::move(op));
    }
    for (const int index : cluster_.outputs) fusion_.outputs.push_back(computed_.at(index));
    return std::move(fusion_);
  }

 private:
  int read(const Access& access) {
    const bool per_row = access.layout.elements() != elements_;
    const auto computed = computed_.find(access.node);
    if (computed != computed_.end() && fusion_.ops[computed->second].per_row == per_row)
      return computed->second;

    const Access key{access.node, access.layout.collapsed()};
    const auto earlier = std::ranges::find(reads_, key, &std::pair<Access, int>::first);
    if (earlier != reads_.end()) return earlier->second;

    const FlatNode& node = graph_.nodes[access.node];
    Fusion::Op op{.type = node.shape.type, .per_row = per_row, .layout = key.layout};
    if (computed != computed_.end()) {
      op.kind = Kind::Spread;
      op.operands = {computed->second};
    } else if (std::holds_alternative<op::Iota>(node.op)) {
      op.kind = Kind::Index;
    } else {
      std::vector<int>& inputs = cluster_.inputs;
      op.input = static_cast<int>(std::ranges::find(inputs, access.node) - inputs.begin());
      if (op.input == std::ssize(inputs)) inputs.push_back(access.node);
    }
    return reads_.emplace_back(key, fusion_.add(std::move(op))).second;
  }

  const FlatGraph& graph_;
  int64_t elements_;
  Cluster& cluster_;
  Fusion fusion_;
  std::map<int, int> computed_;  // Ops, by node.
  std::vector<std::pair<Access, int>> reads_;
};

}  // namespace

void write_fusion(const FlatGraph& graph, int64_t elements, int64_t columns, Cluster& cluster) {
  cluster.fusion = FusionWriter(graph, elements, columns, cluster).write();
}

}  // namespace podemu
