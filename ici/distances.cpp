#include "ici/distances.h"

#include <algorithm>

namespace podemu {

Reach::Reach(const Topology& topology, const DeadLinks& dead, ChipId from)
    : hops(topology.chips(), -1), order{from} {
  hops[from.value] = 0;
  order.reserve(topology.chips());
  for (size_t next = 0; next < order.size(); ++next) {
    const ChipId chip = order[next];
    for (Port port = 0; port < kLinksPerChip; ++port) {
      const ChipId peer = topology.peer(chip, port);
      if (peer.value < 0 || hops[peer.value] >= 0 || dead.contains(chip, port)) continue;
      hops[peer.value] = static_cast<int16_t>(hops[chip.value] + 1);
      order.push_back(peer);
    }
  }
}

std::optional<ChipId> unreachable_chip(const Topology& topology, const DeadLinks& dead) {
  const std::vector<int16_t> hops = Reach(topology, dead, {0}).hops;
  const auto found = std::ranges::find(hops, -1);
  if (found == hops.end()) return std::nullopt;
  return ChipId{static_cast<int32_t>(found - hops.begin())};
}

}  // namespace podemu
