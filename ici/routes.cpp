#include "ici/routes.h"

#include <algorithm>
#include <cstdlib>

#include "base/errors.h"

namespace podemu {

Routes::Routes(const Topology& topology, std::vector<Link> dead_links)
    : topology_(topology),
      dead_links_(std::move(dead_links)),
      dead_(topology.link_slots()),
      distances_(topology.chips()) {
  for (const Link link : dead_links_) {
    check(topology.has(link), "a dead link exists");
    dead_[link.index()] = dead_[topology.reverse(link).index()] = 1;
  }
  std::ranges::stable_sort(
      axis_order_, [&](int a, int b) { return topology.extent()[a] > topology.extent()[b]; });
}

std::optional<ChipId> Routes::unreachable_chip() const {
  const std::vector<int16_t>& hops = hops_to({0});
  const auto found = std::ranges::find(hops, -1);
  if (found == hops.end()) return std::nullopt;
  return ChipId{static_cast<int32_t>(found - hops.begin())};
}

void Routes::find(ChipId from, ChipId to, Route& route) const {
  route.clear();
  if (find_in_dimension_order(from, to, route)) return;
  route.clear();
  const std::vector<int16_t>& hops = hops_to(to);
  for (ChipId at = from; at != to; at = topology_.peer(route.back())) {
    route.push_back(step_towards(at, hops));
  }
}

bool Routes::find_in_dimension_order(ChipId from, ChipId to, Route& route) const {
  ChipId at = from;
  for (const int8_t axis : axis_order_) {
    const int source = topology_.coord(from)[axis];
    const int length = topology_.extent()[axis];
    int distance = topology_.coord(to)[axis] - source;
    if (topology_.wraps()) {
      if (distance < 0) distance += length;
      if (2 * distance > length || (2 * distance == length && source % 2 != 0)) distance -= length;
    }
    const auto sign = static_cast<int8_t>(distance > 0 ? 1 : -1);
    for (int hop = std::abs(distance); hop > 0; --hop) {
      const Link link{at, axis, sign};
      if (is_dead(link)) return false;
      route.push_back(link);
      at = topology_.peer(link);
    }
  }
  return true;
}

Link Routes::step_towards(ChipId from, const std::vector<int16_t>& hops) const {
  for (const int8_t axis : axis_order_) {
    for (const int8_t sign : {1, -1}) {
      const Link link{from, axis, sign};
      if (!topology_.has(link) || is_dead(link)) continue;
      if (hops[topology_.peer(link).value] == hops[from.value] - 1) return link;
    }
  }
  bug("routes are asked for only between connected chips");
}

const std::vector<int16_t>& Routes::hops_to(ChipId destination) const {
  Distances& distances = distances_[destination.value];
  std::call_once(distances.measured, [&] {
    std::vector<int16_t>& hops = distances.hops;
    hops.assign(topology_.chips(), -1);
    hops[destination.value] = 0;
    std::vector<ChipId> reached{destination};
    for (size_t next = 0; next < reached.size(); ++next) {
      const ChipId chip = reached[next];
      for (int port = 0; port < kLinksPerChip; ++port) {
        const Link link = Link::at(chip.value * kLinksPerChip + port);
        if (!topology_.has(link) || is_dead(link)) continue;
        const ChipId peer = topology_.peer(link);
        if (hops[peer.value] >= 0) continue;
        hops[peer.value] = static_cast<int16_t>(hops[chip.value] + 1);
        reached.push_back(peer);
      }
    }
  });
  return distances.hops;
}

}  // namespace podemu
