#include "ici/routing/deadlock.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ici/slice.h"

namespace podemu {
namespace {

// A node is channel * this + link. A constant spares the search its divisions.
constexpr int kNodesOfAChannel = kChipsInPod * kLinksPerChip;

const Channels* own_channels(const Routes& routes, ChipId from, ChipId to) {
  if (routes.notes.replaced_pairs > 0) return nullptr;
  const auto found = routes.own_channels().find({from, to});
  return found == routes.own_channels().end() ? nullptr : &found->second;
}

}  // namespace

DependencyGraph::DependencyGraph(const Topology& topology, const AxisOrder& order)
    : topology_(topology), rule_(topology, order) {}

void DependencyGraph::use(int channel) {
  if (channel >= std::ssize(is_used_)) {
    is_used_.resize(channel + 1);
    waits_.resize(channel + 1);
  }
  is_used_[channel] = 1;
}

void DependencyGraph::depend(Link held, int held_channel, Port wanted, int wanted_channel) {
  if (held_channel >= std::ssize(waits_)) use(held_channel);
  auto waits = std::ranges::find(waits_[held_channel], wanted_channel, &Waits::channel);
  if (waits == waits_[held_channel].end()) {
    use(held_channel);
    use(wanted_channel);
    waits = waits_[held_channel].insert(
        waits_[held_channel].end(), {wanted_channel, std::vector<uint8_t>(topology_.link_slots())});
  }
  waits->ports[held.index()] |= 1U << wanted;
}

int DependencyGraph::next_wanted(int node, uint16_t& place) const {
  constexpr int kPlaces = 8;  // For each Waits.
  const int link = node % kNodesOfAChannel;
  const std::vector<Waits>& all = waits_[node / kNodesOfAChannel];
  for (; place / kPlaces < std::ssize(all); place += kPlaces - place % kPlaces) {
    const Waits& waits = all[place / kPlaces];
    const unsigned left = waits.ports[link] >> place % kPlaces;
    if (left == 0) continue;
    place += std::countr_zero(left);
    const ChipId peer = topology_.peer({link / kLinksPerChip}, link % kLinksPerChip);
    return waits.channel * kNodesOfAChannel + peer.value * kLinksPerChip + place++ % kPlaces;
  }
  return -1;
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
      depend(link, least.first, turn.next_port, least.second);
      if (most != least) depend(link, most.first, turn.next_port, most.second);
    }
  }
}

void DependencyGraph::add(ChipId from, std::span<const Port> path, const Channels& channels) {
  if (!channels.empty()) use(channels[0]);
  for (size_t hop = 0; hop + 1 < path.size(); ++hop) {
    const Link link = Link::of(from, path[hop]);
    from = topology_.peer(link);
    depend(link, channels[hop], path[hop + 1], channels[hop + 1]);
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
  const int nodes = static_cast<int>(is_used_.size()) * kNodesOfAChannel;

  enum class Mark : uint8_t { New, OnStack, Done };
  std::vector<Mark> marks(nodes);
  std::vector<uint16_t> places(nodes);
  std::vector<int> stack;
  for (int root = 0; root < nodes; ++root) {
    if (marks[root] == Mark::New && root % kNodesOfAChannel < topology_.link_slots())
      stack.push_back(root);
    while (!stack.empty()) {
      const int at = stack.back();
      const int next = next_wanted(at, places[at]);
      marks[at] = next < 0 ? Mark::Done : Mark::OnStack;
      if (next < 0) {
        stack.pop_back();
        continue;
      }
      if (marks[next] == Mark::New) stack.push_back(next);
      if (marks[next] != Mark::OnStack) continue;
      for (auto held = std::ranges::find(stack, next); held != stack.end(); ++held) {
        const Link link = Link::at(*held % kNodesOfAChannel);
        verdict.cycle.push_back(
            fmt::format("{}/{}", topology_.describe(link), *held / kNodesOfAChannel));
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
