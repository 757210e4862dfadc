#pragma once

#include <vector>

#include "ici/routing/itinerary.h"
#include "ici/timing/link_bytes.h"

namespace podemu {

// Prices a schedule, for all its groups at once. Each phase takes as long as its slowest link needs
// for its bytes. To that comes the latency of the stream that has most: on a ring, that of the
// slowest piece; in a phase of one step, what the link cannot hide. The cost of pricing does not
// grow with bytes.
class LinkModel {
 public:
  // Only one chip of each class is looked at. The arguments must outlive this.
  LinkModel(const LinkSpeed& speed, const LinkHealth& health, const Schedule& schedule,
            Carriage carriage);
  // For a smaller symmetry than the one that holds.
  LinkModel(const LinkSpeed& speed, const LinkHealth& health, const Schedule& schedule,
            Carriage carriage, Symmetry symmetry);

  struct Price {
    Picoseconds draining;
    Picoseconds latency;
    int latency_steps = 0;
    LinkBytes bytes;
    std::vector<Picoseconds> phase_ends;  // Of those that are priced.

    Picoseconds time() const { return draining + latency; }
  };

  Price price() const { return price({0, schedule_.rounds()}); }
  Price price(Rounds rounds) const;
  // The same as price().time(), without the bytes of each link.
  Picoseconds time() const;

  struct DisturbedRound {
    Picoseconds time;  // Of what was sent in the last state.
    Bytes sent;        // Likewise. After the first state, that is sent again.

    LinkBytes bytes;
  };
  // Prices a round that is in flight while the fabric passes through `states`, of which this
  // model's is the last.
  DisturbedRound price_round(int round, FabricStates states) const;

 private:
  struct Load;
  struct Tally;

  Load load(int phase, Rounds rounds) const;
  Load load(int phase, Rounds rounds, std::span<const ChipId> receivers) const;

  Tally tally(Rounds rounds) const;

  Picoseconds draining(const Symmetry& symmetry, const std::vector<Int128>& bytes) const;
  Picoseconds latency(size_t hops) const;

  const LinkSpeed& speed_;
  const LinkHealth& health_;
  const Schedule& schedule_;
  Carriage carriage_;
  const Topology& topology_;
  Symmetry symmetry_;
};

// The shifts under which both repeat.
Symmetry common_symmetry(const Schedule& schedule, const Routes& routes);

}  // namespace podemu
