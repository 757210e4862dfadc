#pragma once

#include <vector>

#include "ici/timing/link_model.h"

namespace podemu {

// How long a collective or DMA keeps each link from others.
//
// A DMA holds a link while its bytes cross it. A collective holds its busiest links from its launch
// to its end, and the others for a share of that time in proportion to their bytes. So collectives
// on the same links take turns, and a detour costs the links that it borrows only what it borrows.
struct LinkClaim {
  struct Hold {
    int link;
    uint32_t share;  // Of the longest.
  };

  LinkClaim() = default;
  LinkClaim(const LinkModel::Price& price, const LinkHealth& health, const LinkSpeed& speed,
            CollectiveKind kind);

  static constexpr int kShareBits = 31;
  Picoseconds time(const Hold& hold) const { return {longest.count * hold.share >> kShareBits}; }

  Picoseconds launch;
  Picoseconds longest;
  std::vector<Hold> holds;
};

// When each link is free again. Links serve claims in the order in which they are made.
class LinkQueues {
 public:
  explicit LinkQueues(const Topology& topology) : free_(topology.link_slots()) {}

  // When the first bytes leave, of something that is ready to launch at `ready`.
  Picoseconds start(const LinkClaim& claim, Picoseconds ready) const;
  void book(const LinkClaim& claim, Picoseconds ready);
  // For one that a change of the fabric made end as if its first bytes had left at `start`.
  void book_as_started(const LinkClaim& claim, Picoseconds start);

 private:
  std::vector<Picoseconds> free_;
};

}  // namespace podemu
