#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "ici/topology.h"

namespace podemu {

using Route = std::vector<Link>;

// The path between each pair of chips, given the links that are dead. Any thread may ask.
//
// A pair takes its dimension-order path: the longest axis first, the shorter way round, and at
// exactly half a ring an even source coordinate goes positive. If that crosses a dead link, the
// pair takes a shortest live path instead, which tries the axes in the same order.
class Routes {
 public:
  // A dead link takes its other direction with it. `topology` must outlive this.
  Routes(const Topology& topology, std::vector<Link> dead_links);

  const Topology& topology() const { return topology_; }
  const std::vector<Link>& dead_links() const { return dead_links_; }
  bool is_dead(Link link) const { return dead_[link.index()] != 0; }

  // A chip that chip 0 cannot reach, if the slice is cut in two.
  std::optional<ChipId> unreachable_chip() const;

  // Replaces the contents of `route`. The chips must be connected.
  void find(ChipId from, ChipId to, Route& route) const;

 private:
  struct Distances {
    std::once_flag measured;
    std::vector<int16_t> hops;
  };

  bool find_in_dimension_order(ChipId from, ChipId to, Route& route) const;
  Link step_towards(ChipId from, const std::vector<int16_t>& hops) const;
  const std::vector<int16_t>& hops_to(ChipId destination) const;

  const Topology& topology_;
  std::vector<Link> dead_links_;
  std::vector<uint8_t> dead_;
  std::array<int8_t, kAxes> axis_order_{0, 1, 2};
  mutable std::vector<Distances> distances_;  // By destination, measured when first needed.
};

}  // namespace podemu
