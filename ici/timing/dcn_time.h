#pragma once

#include "chip/hardware.h"
#include "ici/collectives/schedule.h"

namespace podemu {

// For transfers that go between the chips' hosts, over the data-centre network, and not over the
// ICI. Only each host's own bandwidth limits them.
Picoseconds dcn_time(const Hardware& hardware, const Topology& topology, const Schedule& schedule);

}  // namespace podemu
