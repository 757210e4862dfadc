#include "ici/routing/turn_set.h"

#include <algorithm>

namespace podemu {
namespace {

void note(std::vector<TurnSet::Turn>& turns, const TurnSet::Turn& met) {
  for (TurnSet::Turn& turn : turns) {
    if (turn.next_port != met.next_port || turn.goes_on != met.goes_on || turn.layer != met.layer ||
        turn.next_layer != met.next_layer)
      continue;
    turn.least_in_leg = std::min(turn.least_in_leg, met.least_in_leg);
    turn.most_in_leg = std::max(turn.most_in_leg, met.most_in_leg);
    return;
  }
  turns.push_back(met);
}

}  // namespace

TurnSet::TurnSet(const Topology& topology, const ChannelRule& rule, Symmetry symmetry)
    : topology_(topology),
      rule_(rule),
      symmetry_(std::move(symmetry)),
      turns_(symmetry_.link_classes()) {}

void TurnSet::add(ChipId from, std::span<const Port> path) {
  is_empty_ = is_empty_ && path.empty();
  rule_.place(path, places_);
  for (size_t hop = 0; hop + 1 < path.size(); from = topology_.peer(from, path[hop++])) {
    const ChannelRule::Place place = places_[hop];
    const ChannelRule::Place next = places_[hop + 1];
    note(turns_[symmetry_.link_class(from, path[hop])],
         {path[hop + 1], next.in_leg > 0, place.layer, next.layer, place.in_leg, place.in_leg});
  }
}

void TurnSet::narrow_to(const Symmetry& symmetry) {
  std::vector<std::vector<Turn>> turns(symmetry.link_classes());
  for (int link = 0; link < symmetry.link_classes(); ++link)
    turns[link] = from(symmetry.representative_link(link));
  turns_ = std::move(turns);
  symmetry_ = symmetry;
}

}  // namespace podemu
