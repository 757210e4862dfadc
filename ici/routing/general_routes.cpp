#include "ici/routing/general_routes.h"

#include <limits>

#include "base/errors.h"
#include "ici/distances.h"

namespace podemu {

void enter_general_routes(Routes& routes, ChipId from, std::span<const ChipId> targets,
                          std::vector<int64_t>& loads) {
  const Topology& topology = routes.topology();
  const Reach reach(topology, routes.dead(), from);
  check(std::ssize(reach.order) == topology.chips(), "only a connected slice is routed");
  // A link carries about as many pairs as there are chips, so this is a few percent of its load.
  std::array<int64_t, kAxes> bias{};
  for (int place = 0; place < kAxes; ++place)
    bias[routes.order()[place]] = int64_t{kAxes - place} * (1 + topology.chips() / 16);

  // From the far end, so that each chip knows how many paths it passes on when it picks its link.
  std::vector<int> passing(topology.chips());
  for (const ChipId target : targets) ++passing[target.value];
  std::vector<Link> arrivals(topology.chips());
  for (size_t place = reach.order.size(); place-- > 1;) {
    const ChipId chip = reach.order[place];
    if (passing[chip.value] == 0) continue;
    int64_t least = std::numeric_limits<int64_t>::max();
    Link& arrival = arrivals[chip.value];
    for (Port port = 0; port < kLinksPerChip; ++port) {
      const ChipId peer = topology.peer(chip, port);
      if (peer.value < 0 || reach.hops[peer.value] >= reach.hops[chip.value] ||
          routes.dead().contains(chip, port))
        continue;
      const Link link = topology.reverse(Link::of(chip, port));
      const int64_t cost = loads[routes.symmetry().link_class(link)] + bias[link.axis];
      if (cost < least) arrival = link;
      least = std::min(least, cost);
    }
    loads[routes.symmetry().link_class(arrival)] += passing[chip.value];
    passing[arrival.chip.value] += passing[chip.value];
  }

  std::vector<PathBook::Id> paths(topology.chips(), PathBook::kEmpty);
  for (const ChipId chip : std::span(reach.order).subspan(1)) {
    const Link arrival = arrivals[chip.value];
    if (passing[chip.value] > 0)
      paths[chip.value] = routes.paths().extended(paths[arrival.chip.value], arrival.port());
  }
  for (const ChipId target : targets) routes.enter(from, target, paths[target.value]);
}

}  // namespace podemu
