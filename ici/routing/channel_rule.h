#pragma once

#include <span>
#include <vector>

#include "ici/routing/routes.h"

namespace podemu {

// Gives each hop of any path a virtual channel, such that no set of paths can deadlock.
//
// A path is cut into straight legs. The legs at its end that keep dimension order are in layer 0.
// Those before them are in layer 1 as long as they keep the reverse order, as wild hops do, and
// each further turn against that order adds a layer. A layer has two channels, and a leg moves to
// the second when it goes on over a dateline: a link that wraps round.
//
// So dimension order takes one channel on a mesh and two on a torus, and wild-first takes three.
class ChannelRule {
 public:
  // `topology` must outlive this.
  ChannelRule(const Topology& topology, const AxisOrder& order);

  // What a hop's channel depends on, apart from its link. No shift of a torus changes it.
  struct Place {
    int layer = 0;
    int in_leg = 0;  // How many hops of its leg come before it.
  };
  // Replaces the contents of `places`.
  void place(std::span<const Port> path, std::vector<Place>& places) const;

  // It never falls as `place.in_leg` grows.
  int channel(Link link, Place place) const {
    return 2 * place.layer + (since_dateline_[link.index()] < place.in_leg ? 1 : 0);
  }

  Channels channels(ChipId from, std::span<const Port> path) const;

 private:
  const Topology& topology_;
  std::array<int, kAxes> rank_{};                 // By axis: its place in the order.
  std::vector<int> since_dateline_;               // By link: the fewest straight hops since one.
  std::array<int, kLinksPerChip> longest_leg_{};  // By port, so that none meets two datelines.
};

}  // namespace podemu
