#pragma once

#include "chip/hardware.h"
#include "ici/collectives/collective.h"

namespace podemu {

// The algorithm that the link model finds quickest on the healthy slice with the real machine's
// routes. Faults and --routing have no say, because the algorithm fixes the order of sums.
Algorithm quickest_algorithm(const Topology& topology, const LinkSpeed& speed,
                             Collective collective, const Groups& groups);

}  // namespace podemu
