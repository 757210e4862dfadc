#pragma once

#include <optional>
#include <vector>

#include "ici/link_health.h"

namespace podemu {

// The fewest hops from one chip to every other, over live links.
struct Reach {
  std::vector<int16_t> hops;  // By chip; -1 for one that cannot be reached.
  std::vector<ChipId> order;  // Those reached, nearest first.

  Reach(const Topology& topology, const DeadLinks& dead, ChipId from);
};

// A chip that chip 0 cannot reach, if the slice is cut in two.
std::optional<ChipId> unreachable_chip(const Topology& topology, const DeadLinks& dead);

// The fewest hops between any two chips of a healthy slice, measured when first needed.
class Distances {
 public:
  // `topology` must outlive this.
  explicit Distances(const Topology& topology) : topology_(topology), hops_(topology.chips()) {}

  int between(ChipId from, ChipId to) {
    const ChipId origin = topology_.is_torus() ? ChipId{0} : from;
    std::vector<int16_t>& hops = hops_[origin.value];
    if (hops.empty()) hops = Reach(topology_, {}, origin).hops;
    return hops[topology_.offset(from, to).value];
  }

 private:
  const Topology& topology_;
  std::vector<std::vector<int16_t>> hops_;
};

}  // namespace podemu
