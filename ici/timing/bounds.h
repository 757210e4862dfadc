#pragma once

#include <algorithm>

#include "ici/collectives/schedule.h"
#include "ici/link_health.h"

namespace podemu {

// Times that no algorithm and no routing can beat, even with no latency. They follow from what the
// collective has to achieve, and not from its transfers.
struct Bounds {
  Picoseconds injection;  // For the chip that has most to send or receive over its links.
  Picoseconds bisection;  // For the bytes that must cross between two halves of the slice.
  Picoseconds volume;     // For all the hops that bytes must make, with every link busy.

  Picoseconds tightest() const { return std::max({injection, bisection, volume}); }
};

Bounds physical_bounds(const Schedule& schedule, const Topology& topology, const LinkHealth& health,
                       const LinkSpeed& speed);

}  // namespace podemu
