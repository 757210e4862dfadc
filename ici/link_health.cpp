#include "ici/link_health.h"

#include <algorithm>

#include "base/errors.h"

namespace podemu {

DeadLinks::DeadLinks(const Topology& topology, const std::vector<Link>& links)
    : flags_(links.empty() ? 0 : topology.link_slots()) {
  for (const Link link : links) {
    check(topology.has(link), "a dead link exists");
    for (const Link direction : {link, topology.reverse(link)}) {
      if (!contains(direction)) links_.push_back(direction);
      flags_[direction.index()] = 1;
    }
  }
  std::ranges::sort(links_);
}

bool DeadLinks::repeats_under(const Topology& topology, ChipId shift) const {
  return std::ranges::all_of(
      links_, [&](Link link) { return contains(topology.shifted(link.chip, shift), link.port()); });
}

// The link layer goes back N: each loss costs the packet, and all that were sent in the round trip
// that it takes to hear of the loss.
BytesPerSecond LinkHealth::rate(Link link, const LinkSpeed& speed) const {
  const auto found = impaired.find(link);
  if (found == impaired.end()) return speed.payload;
  const Impairment& fault = found->second;
  const double raw = static_cast<double>(speed.payload.count) * fault.speed;
  const double in_flight =
      raw * to_seconds(speed.further_hop * 2) / static_cast<double>(speed.packet.count);
  const double useful = fault.delivery / (1 + (1 - fault.delivery) * in_flight);
  return {std::max<int64_t>(1, static_cast<int64_t>(raw * useful))};
}

std::vector<double> LinkHealth::capacities(const Topology& topology, const LinkSpeed& speed) const {
  std::vector<double> capacities(topology.link_slots());
  for (int index = 0; index < topology.link_slots(); ++index) {
    const Link link = Link::at(index);
    if (topology.has(link) && !dead.contains(link))
      capacities[index] = static_cast<double>(rate(link, speed).count);
  }
  return capacities;
}

}  // namespace podemu
