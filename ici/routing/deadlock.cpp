#include "ici/routing/deadlock.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace podemu {
namespace {

// Two hops in a row, as some path takes them from a class of links. The channel of the first
// depends on how far into its leg it is, and the extremes of that yield all that can occur.
struct Turn {
  Port next_port;
  bool goes_on;
  int layer;
  int next_layer;
  int least_in_leg;
  int most_in_leg;
};

void note(std::vector<Turn>& turns, const Turn& met) {
  for (Turn& turn : turns) {
    if (turn.next_port != met.next_port || turn.goes_on != met.goes_on || turn.layer != met.layer ||
        turn.next_layer != met.next_layer)
      continue;
    turn.least_in_leg = std::min(turn.least_in_leg, met.least_in_leg);
    turn.most_in_leg = std::max(turn.most_in_leg, met.most_in_leg);
    return;
  }
  turns.push_back(met);
}

const Channels* own_channels(const Routes& routes, ChipId from, ChipId to) {
  if (routes.notes.replaced_pairs > 0) return nullptr;
  const auto found = routes.own_channels().find({from, to});
  return found == routes.own_channels().end() ? nullptr : &found->second;
}

}  // namespace

DependencyGraph::DependencyGraph(const Topology& topology, const AxisOrder& order)
    : topology_(topology), rule_(topology, order) {}

void DependencyGraph::use(int channel) {
  if (channel >= std::ssize(is_used_)) is_used_.resize(channel + 1);
  is_used_[channel] = true;
}

void DependencyGraph::depend(Link held, int held_channel, Link wanted, int wanted_channel) {
  use(held_channel);
  use(wanted_channel);
  const std::pair edge{node(held, held_channel), node(wanted, wanted_channel)};
  if (edges_.empty() || edges_.back() != edge) edges_.push_back(edge);
}

void DependencyGraph::add(const Symmetry& symmetry,
                          const std::function<void(const PathVisitor&)>& for_each_path) {
  std::vector<std::vector<Turn>> turns(symmetry.link_classes());
  std::vector<ChannelRule::Place> places;
  for_each_path([&](ChipId at, std::span<const Port> path) {
    rule_.place(path, places);
    if (path.size() == 1) use(0);
    for (size_t hop = 0; hop + 1 < path.size(); at = topology_.peer(at, path[hop++])) {
      const ChannelRule::Place place = places[hop];
      note(turns[symmetry.link_class(at, path[hop])],
           {path[hop + 1], places[hop + 1].in_leg > 0, place.layer, places[hop + 1].layer,
            place.in_leg, place.in_leg});
    }
  });
  for (int index = 0; index < topology_.link_slots(); ++index) {
    const Link link = Link::at(index);
    for (const Turn& turn : turns[symmetry.link_class(link)]) {
      const Link next = Link::of(topology_.peer(link), turn.next_port);
      for (const int in_leg : {turn.least_in_leg, turn.most_in_leg}) {
        depend(link, rule_.channel(link, {turn.layer, in_leg}), next,
               rule_.channel(next, {turn.next_layer, turn.goes_on ? in_leg + 1 : 0}));
      }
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
  if (!routes.own_channels().empty() && routes.notes.replaced_pairs == 0) {
    return add(Symmetry::none(topology_), [&](const PathVisitor& visit) {
      for (ChipId from; from.value < topology_.chips(); ++from.value) {
        for (ChipId to; to.value < topology_.chips(); ++to.value) {
          routes.find(from, to, path);
          const Channels* own = own_channels(routes, from, to);
          own != nullptr ? add(from, path, *own) : visit(from, path);
        }
      }
    });
  }
  for (const Routes::Layer& layer : routes.layers()) {
    add(layer.symmetry, [&](const PathVisitor& visit) {
      for (const ChipId from : layer.symmetry.representatives()) {
        for (const PathBook::Id entry : layer.rows[layer.symmetry.class_of(from)]) {
          if (entry == Routes::Layer::kUnchanged) continue;
          routes.paths().read(entry, path);
          visit(from, path);
        }
      }
    });
  }
}

// A depth-first search, which has found a cycle when it meets a node on its own stack.
DependencyGraph::Verdict DependencyGraph::check() const {
  Verdict verdict{static_cast<int>(std::count(is_used_.begin(), is_used_.end(), true))};
  const int nodes = static_cast<int>(is_used_.size()) * topology_.link_slots();
  std::vector<size_t> starts(nodes + 1);
  for (const auto& edge : edges_) ++starts[edge.first];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> wanted(edges_.size());
  for (const auto& edge : edges_) wanted[--starts[edge.first]] = edge.second;

  enum class Mark : uint8_t { New, OnStack, Done };
  std::vector<Mark> marks(nodes);
  std::vector<size_t> next_edge = starts;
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
