#include "ici/routing/deadlock.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace podemu {
namespace {

const Channels* own_channels(const Routes& routes, ChipId from, ChipId to) {
  if (routes.notes.replaced_pairs > 0) return nullptr;
  const auto found = routes.own_channels().find({from, to});
  return found == routes.own_channels().end() ? nullptr : &found->second;
}

}  // namespace

DependencyGraph::DependencyGraph(const Topology& topology, const AxisOrder& order)
    : topology_(topology), rule_(topology, order) {
  edges_.reserve(static_cast<size_t>(topology.link_slots()) * kLinksPerChip);
}

void DependencyGraph::depend(Link held, int held_channel, Link wanted, int wanted_channel) {
  use(held_channel);
  use(wanted_channel);
  edges_.emplace_back(node(held, held_channel), node(wanted, wanted_channel));
}

void DependencyGraph::add(const TurnSet& turns) {
  if (!turns.is_empty()) use(0);
  for (int index = 0; index < topology_.link_slots(); ++index) {
    const Link link = Link::at(index);
    for (const TurnSet::Turn& turn : turns.from(link)) {
      const Link next = Link::of(topology_.peer(link), turn.next_port);
      const auto channels_at = [&](int in_leg) {
        return std::pair(rule_.channel(link, {turn.layer, in_leg}),
                         rule_.channel(next, {turn.next_layer, turn.goes_on ? in_leg + 1 : 0}));
      };
      const auto least = channels_at(turn.least_in_leg);
      const auto most = channels_at(turn.most_in_leg);
      depend(link, least.first, next, least.second);
      if (most != least) depend(link, most.first, next, most.second);
    }
  }
}

void DependencyGraph::add(ChipId from, std::span<const Port> path, const Channels& channels) {
  if (!channels.empty()) use(channels[0]);
  for (size_t hop = 0; hop + 1 < path.size(); ++hop) {
    const Link link = Link::of(from, path[hop]);
    from = topology_.peer(link);
    depend(link, channels[hop], Link::of(from, path[hop + 1]), channels[hop + 1]);
  }
}

// Entries that a layer above hides are added too, which can only add to the graph. Beside channels
// of the table's own that could show a cycle that is not there, so then each pair is taken alone.
void DependencyGraph::add(const Routes& routes) {
  Path path;
  TurnSet turns(topology_, rule_, routes.layers().front().symmetry);
  if (!routes.own_channels().empty() && routes.notes.replaced_pairs == 0) {
    turns.narrow_to(Symmetry::none(topology_));
    for (ChipId from; from.value < topology_.chips(); ++from.value) {
      for (ChipId to; to.value < topology_.chips(); ++to.value) {
        routes.find(from, to, path);
        const Channels* own = own_channels(routes, from, to);
        own != nullptr ? add(from, path, *own) : turns.add(from, path);
      }
    }
    return add(turns);
  }
  for (const Routes::Layer& layer : routes.layers()) {
    turns.narrow_to(layer.symmetry);
    for (const ChipId from : layer.symmetry.representatives()) {
      for (const PathBook::Id entry : layer.rows[layer.symmetry.class_of(from)]) {
        if (entry == Routes::Layer::kUnchanged) continue;
        routes.paths().read(entry, path);
        turns.add(from, path);
      }
    }
  }
  add(turns);
}

// A depth-first search, which has found a cycle when it meets a node on its own stack.
DependencyGraph::Verdict DependencyGraph::check() const {
  Verdict verdict{static_cast<int>(std::ranges::count(is_used_, 1))};
  const int nodes = static_cast<int>(is_used_.size()) * topology_.link_slots();
  std::vector<uint32_t> starts(nodes + 1);
  for (const auto& edge : edges_) ++starts[edge.first];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> wanted(edges_.size());
  for (const auto& edge : edges_) wanted[--starts[edge.first]] = edge.second;

  enum class Mark : uint8_t { New, OnStack, Done };
  std::vector<Mark> marks(nodes);
  std::vector<uint32_t> next_edge = starts;
  std::vector<int> stack;
  for (int root = 0; root < nodes; ++root) {
    if (marks[root] == Mark::New) stack.push_back(root);
    while (!stack.empty()) {
      const int at = stack.back();
      const bool is_done = next_edge[at] == starts[at + 1];
      marks[at] = is_done ? Mark::Done : Mark::OnStack;
      if (is_done) {
        stack.pop_back();
        continue;
      }
      const int next = wanted[next_edge[at]++];
      if (marks[next] == Mark::New) stack.push_back(next);
      if (marks[next] != Mark::OnStack) continue;
      for (auto held = std::ranges::find(stack, next); held != stack.end(); ++held) {
        const Link link = Link::at(*held % topology_.link_slots());
        verdict.cycle.push_back(
            fmt::format("{}/{}", topology_.describe(link), *held / topology_.link_slots()));
      }
      return verdict;
    }
  }
  return verdict;
}

Channels channels_of(const Routes& routes, const ChannelRule& rule, ChipId from, ChipId to) {
  if (const Channels* own = own_channels(routes, from, to)) return *own;
  Path path;
  routes.find(from, to, path);
  return rule.channels(from, path);
}

}  // namespace podemu
