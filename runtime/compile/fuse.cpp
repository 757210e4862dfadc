// Fusion goes backwards through the graph. A group runs at the place of its last node, and a node
// joins the group of its earliest reader if it can. Every other reader then runs later, so no cycle
// can form, and the program's own order, on which its memory use depends, is kept.

#include <algorithm>

#include "runtime/compile/fusion_writer.h"
#include "runtime/compile/passes.h"

namespace podemu {
namespace {

constexpr int kProgramResult = -1;

struct Use {
  enum class How : uint8_t { ElementForElement, OnceARow, FromMemory };

  int group = kProgramResult;
  How how = How::FromMemory;
  int64_t elements = 0;  // That the reader takes.
};

struct Group {
  Cluster cluster;
  bool is_fusion = false;
  int64_t elements = 0;
  int64_t columns = 0;  // Zero until something depends on where rows end.
};

bool is_elementwise(const FlatNode& node) {
  return std::holds_alternative<op::Elementwise>(node.op);
}
bool is_reduce(const FlatNode& node) { return std::holds_alternative<op::Reduce>(node.op); }

Use::How how_read(const FlatGraph& graph, const Access& access) {
  const Layout layout = access.layout.collapsed();
  if (layout.offset != 0 || layout.dims[0] != graph.nodes[access.node].shape.elements())
    return Use::How::FromMemory;
  if (layout.strides == Dims{1}) return Use::How::ElementForElement;
  return layout.strides == Dims{1, 0} ? Use::How::OnceARow : Use::How::FromMemory;
}

// Which nodes cost less to compute again than to store: short chains from one array that is no
// wider than they are. So an activation's gradient keeps only the activation's input.
std::vector<bool> cheap_nodes(const FlatGraph& graph) {
  constexpr int kLongestChain = 16;
  std::vector<bool> cheap(graph.nodes.size());
  std::vector<int> source(graph.nodes.size(), -1);
  std::vector<int> length(graph.nodes.size(), 1);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const FlatNode& node = graph.nodes[index];
    if (!is_elementwise(node) || node.is_fenced) continue;
    bool one_source = true;
    for (const Access& access : node.operands) {
      const bool is_small = access.layout.distinct_elements() < node.shape.elements();
      if (is_small || std::holds_alternative<op::Iota>(graph.nodes[access.node].op)) continue;
      const bool chained =
          cheap[access.node] && how_read(graph, access) == Use::How::ElementForElement;
      const int origin = chained ? source[access.node] : access.node;
      if (chained) length[index] = std::max(length[index], length[access.node] + 1);
      one_source = one_source && (origin < 0 || source[index] < 0 || origin == source[index]);
      source[index] = std::max(source[index], origin);
    }
    cheap[index] = one_source && length[index] <= kLongestChain &&
                   (source[index] < 0 ||
                    width(graph.nodes[source[index]].shape.type) <= width(node.shape.type));
  }
  return cheap;
}

// By node. Work stays on its side of a wait, where the program put it to run beside a DMA.
std::vector<int> waits_before(const FlatGraph& graph) {
  std::vector<int> waits{0};
  for (const FlatNode& node : graph.nodes)
    waits.push_back(waits.back() + (std::holds_alternative<op::Wait>(node.op) ? 1 : 0));
  return waits;
}

class Fuser {
 public:
  explicit Fuser(const FlatGraph& graph)
      : graph_(graph),
        cheap_(cheap_nodes(graph)),
        waits_(waits_before(graph)),
        uses_(graph.nodes.size()) {}

  std::vector<Cluster> fuse() {
    for (const int result : graph_.results) uses_[result].push_back({});
    for (int node = static_cast<int>(graph_.nodes.size()) - 1; node >= 0; --node) {
      if (std::holds_alternative<op::Wait>(graph_.nodes[node].op)) uses_[node].push_back({});
      if (std::holds_alternative<op::OtherResult>(graph_.nodes[node].op)) {
        uses_[graph_.nodes[node].operands[0].node].push_back({});
      } else if (!graph_.nodes[node].operands.empty() && !uses_[node].empty()) {
        place(node);
      }
    }
    std::vector<Cluster> clusters;
    std::ranges::reverse(groups_);
    for (Group& group : groups_) {
      Cluster& cluster = clusters.emplace_back(std::move(group.cluster));
      std::ranges::reverse(cluster.nodes);
      if (group.is_fusion) {
        write_fusion(graph_, group.elements, std::max<int64_t>(group.columns, 1), cluster);
      } else {
        for (const Access& access : graph_.nodes[cluster.nodes[0]].operands)
          cluster.inputs.push_back(access.node);
        for (int other = cluster.nodes[0] + 1;
             other < std::ssize(graph_.nodes) &&
             std::holds_alternative<op::OtherResult>(graph_.nodes[other].op);
             ++other)
          cluster.outputs.push_back(other);
      }
    }
    return clusters;
  }

 private:
  void place(int index) {
    const std::vector<Use>& uses = uses_[index];
    std::vector<int>
        readers;  // Groups are made last to first, so the earliest has the highest number.
    readers.reserve(uses.size());
    for (const Use& use : uses) readers.push_back(use.group);
    std::ranges::sort(readers);
    readers.erase(std::unique(readers.begin(), readers.end()), readers.end());

    if (cheap_[index] && std::ranges::all_of(uses, [](const Use& use) {
          return use.how == Use::How::ElementForElement;
        })) {
      for (const int group : readers) enter(index, group, false);
    } else if (readers.back() != kProgramResult && fit(index, readers.back())) {
      enter(index, readers.back(), readers.size() > 1);
    } else {
      const FlatNode& node = graph_.nodes[index];
      groups_.push_back({{},
                         is_elementwise(node) || is_reduce(node),
                         node.operands[0].layout.elements(),
                         node.columns});
      enter(index, static_cast<int>(groups_.size()) - 1, true);
    }
  }

  // If the node can join the group, shapes the group's table for it.
  bool fit(int index, int number) {
    const FlatNode& node = graph_.nodes[index];
    Group& group = groups_[number];
    if (node.is_fenced || (!is_elementwise(node) && (!is_reduce(node) || node.down_columns)))
      return false;
    const int64_t own = node.shape.elements();
    int64_t elements = group.elements;
    int64_t columns = group.columns;
    for (const Use& use : uses_[index]) {
      if (use.group != number || use.how == Use::How::ElementForElement) continue;
      if (use.how == Use::How::FromMemory || use.elements != elements) return false;
      if (columns == 0) columns = elements / own;
    }
    if (is_reduce(node) && columns == 0) {
      // So far the group has one element for each of the reduction's rows.
      columns = node.columns;
      elements *= columns;
    }
    const bool per_row = own != elements;
    if (per_row && (columns > kLongestFusedRow || own * columns != elements)) return false;
    if (is_reduce(node) && (!per_row || node.columns != columns)) return false;
    group.elements = elements;
    group.columns = columns;
    return true;
  }

  void enter(int index, int number, bool is_stored) {
    Group& group = groups_[number];
    group.cluster.nodes.push_back(index);
    if (is_stored) group.cluster.outputs.push_back(index);
    for (const Access& access : graph_.nodes[index].operands) {
      const bool may_join = group.is_fusion && waits_[access.node] == waits_[index];
      uses_[access.node].push_back({number,
                                    may_join ? how_read(graph_, access) : Use::How::FromMemory,
                                    access.layout.elements()});
    }
  }

  const FlatGraph& graph_;
  std::vector<bool> cheap_;
  std::vector<int> waits_;
  std::vector<std::vector<Use>> uses_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Cluster> fuse(const FlatGraph& graph) { return Fuser(graph).fuse(); }

}  // namespace podemu
