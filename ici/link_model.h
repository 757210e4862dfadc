#pragma once

#include <span>
#include <vector>

#include "base/units.h"
#include "chip/hardware.h"
#include "ici/collectives/schedule.h"
#include "ici/itinerary.h"

namespace podemu {

// Bytes for each link of a topology, by Link::index().
struct LinkBytes {
  std::vector<Int128> counts;

  LinkBytes() = default;
  explicit LinkBytes(const Topology& topology) : counts(topology.link_slots()) {}

  void add(std::span<const Link> links, Bytes size) {
    for (const Link link : links) counts[link.index()] += size.count;
  }
  void add(const LinkBytes& other, int64_t times = 1);

  Link busiest() const;
  Int128 most() const { return counts[busiest().index()]; }
  Int128 total() const;

  bool operator==(const LinkBytes&) const = default;
  void serialize(auto& archive) { archive(counts); }
};

// The link model prices a phase of a schedule, for all its groups at once, as the time that the
// busiest link needs for its bytes plus the latency of each round's longest route. Rounds that do
// not depend on each other pay that latency once. The cost of pricing does not grow with bytes.
class LinkModel {
 public:
  LinkModel(const LinkSpeed& speed, const Schedule& schedule)
      : speed_(speed), schedule_(schedule) {}

  struct Price {
    Picoseconds time;
    LinkBytes bytes;
    int end_round = 0;  // The first round that is not priced.
    unsigned axes = 0;  // Bit i is set if a link along axis i carries anything.
  };

  // Prices the rounds from `first_round` to the end.
  Price price(const Routes& routes, int first_round) const;
  // Prices the rounds from `first_round` that are over within `limit`.
  Price price_within(const Routes& routes, int first_round, Picoseconds limit) const;

  struct DisturbedRound {
    std::vector<Picoseconds> times;  // For each state, of what was sent in it.
    std::vector<Bytes> sent;         // Likewise. After the first state, that is sent again.
    LinkBytes bytes;
  };

  // Prices a round that is in flight while the fabric passes through `states`.
  DisturbedRound price_round(int round, FabricStates states) const;

 private:
  Price price_rounds(const Routes& routes, int first_round, int end_round,
                     std::vector<Picoseconds>* round_ends) const;
  Picoseconds latency(size_t hops) const;

  const LinkSpeed& speed_;
  const Schedule& schedule_;
};

}  // namespace podemu
