#include "ici/timing/bounds.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "ici/cuts.h"
#include "ici/distances.h"

namespace podemu {
namespace {

// Some members of a group, and the elements that they own in an all-gather or reduce-scatter.
struct Members {
  double chips = 0;
  double owned = 0;

  Members operator-(const Members& other) const {
    return {chips - other.chips, owned - other.owned};
  }
};

// The elements that must go from some members of a group to the others.
double must_cross(const Collective& collective, Members from, Members to) {
  if (from.chips == 0 || to.chips == 0) return 0;
  if (collective.kind == CollectiveKind::AllReduce) return static_cast<double>(collective.elements);
  if (collective.kind == CollectiveKind::AllGather) return from.owned;
  return collective.kind == CollectiveKind::ReduceScatter ? to.owned : from.chips * to.owned;
}

struct Needs {
  std::vector<double> sent;  // By chip.
  std::vector<double> received;
  std::vector<std::array<double, 2>> crossing;  // By cut, each way.
  double hops = 0;
};

void add_group(const Collective& collective, const std::vector<ChipId>& group,
               const std::vector<Cut>& cuts, Needs& needs) {
  const auto size = static_cast<double>(group.size());
  const auto elements = static_cast<double>(collective.elements);
  const auto owned = [&](size_t rank) {
    return collective.blocks.empty() ? elements / size
                                     : static_cast<double>(collective.blocks[rank]);
  };
  const Members all{size, elements};
  for (size_t rank = 0; rank < group.size(); ++rank) {
    const Members one{1, owned(rank)};
    needs.sent[group[rank].value] = must_cross(collective, one, all - one);
    needs.received[group[rank].value] = must_cross(collective, all - one, one);
  }
  for (size_t cut = 0; cut < cuts.size(); ++cut) {
    Members first;
    for (size_t rank = 0; rank < group.size(); ++rank) {
      if (cuts[cut].in_first[group[rank].value] != 0)
        first = {first.chips + 1, first.owned + owned(rank)};
    }
    needs.crossing[cut][0] += must_cross(collective, first, all - first);
    needs.crossing[cut][1] += must_cross(collective, all - first, first);
  }
  if (runs_on_grid(collective.kind))
    needs.hops += (size - 1) * elements * (collective.kind == CollectiveKind::AllReduce ? 2 : 1);
}

double distances_within(const std::vector<ChipId>& group, const Topology& topology,
                        Distances& distances) {
  const bool is_alike = topology.is_torus() && std::ssize(group) == topology.chips();
  double hops = 0;
  for (const ChipId from : std::span(group).first(is_alike ? 1 : group.size())) {
    for (const ChipId to : group) hops += distances.between(from, to);
  }
  return is_alike ? hops * topology.chips() : hops;
}

Needs needs_of(const Schedule& schedule, const Topology& topology, const std::vector<Cut>& cuts) {
  const Collective& collective = schedule.collective();
  Needs needs{std::vector<double>(topology.chips()), std::vector<double>(topology.chips())};
  needs.crossing.resize(cuts.size());
  Distances distances(topology);
  for (const std::vector<ChipId>& group : schedule.groups()) {
    add_group(collective, group, cuts, needs);
    if (collective.kind != CollectiveKind::AllToAll) continue;
    needs.hops += distances_within(group, topology, distances) *
                  static_cast<double>(collective.elements) / static_cast<double>(group.size());
  }
  for (const Shipment& shipment : collective.shipments) {
    if (shipment.from == shipment.to) continue;
    const auto count = static_cast<double>(shipment.count);
    needs.sent[shipment.from.value] += count;
    needs.received[shipment.to.value] += count;
    needs.hops += count * distances.between(shipment.from, shipment.to);
    for (size_t cut = 0; cut < cuts.size(); ++cut) {
      const int side = cuts[cut].in_first[shipment.to.value];
      if (cuts[cut].in_first[shipment.from.value] != side) needs.crossing[cut][side] += count;
    }
  }
  return needs;
}

}  // namespace

Bounds physical_bounds(const Schedule& schedule, const Topology& topology, const LinkHealth& health,
                       const LinkSpeed& speed) {
  const std::vector<double> capacities = health.capacities(topology, speed);
  const std::vector<Cut> cuts = halving_cuts(topology);
  const Needs needs = needs_of(schedule, topology, cuts);
  const auto time = [&](double elements, double capacity) {
    const double bytes = elements * static_cast<double>(width(schedule.collective().type));
    return bytes > 0 ? from_seconds(bytes / capacity) : Picoseconds{};
  };

  Bounds bounds{.volume = time(needs.hops, std::reduce(capacities.begin(), capacities.end()))};
  auto links = capacities.begin();
  for (int chip = 0; chip < topology.chips(); ++chip, links += kLinksPerChip) {
    bounds.injection =
        std::max(bounds.injection, time(std::max(needs.sent[chip], needs.received[chip]),
                                        std::reduce(links, links + kLinksPerChip)));
  }
  for (size_t cut = 0; cut < cuts.size(); ++cut) {
    bounds.bisection = std::max(bounds.bisection, time(std::ranges::max(needs.crossing[cut]),
                                                       cuts[cut].capacity(capacities)));
  }
  return bounds;
}

}  // namespace podemu
