#pragma once

#include <span>
#include <vector>

#include "ici/routing/routes.h"

namespace podemu {

// The longest axis first. An axis can be avoided only by travelling another before and after it, so
// those with dead links go in front.
AxisOrder dimension_order(const Topology& topology, const DeadLinks& dead);

// The paths that the real machine chooses among, on a mesh or torus. For the order Z, Y, X they are
// xyZYX: at most one wild hop along x and one along y, then a shortest way in dimension order.
class WildFirst {
 public:
  // `topology` must outlive this.
  WildFirst(const Topology& topology, const AxisOrder& order);

  struct Way {
    std::array<int8_t, 2> wild{};        // -1, 0 or 1, along the last axis and then the middle one.
    std::array<int16_t, kAxes> steps{};  // Signed, by axis.

    int hops() const;
    bool operator==(const Way&) const = default;
  };

  // Replaces the contents of `path`.
  void spell(const Way& way, Path& path) const;

  // Without wild hops. At exactly half a ring, an even source coordinate goes positive.
  Way plain_way(ChipId from, ChipId to) const;

  // On a torus: whether several ways are shortest.
  bool is_tie(ChipId offset) const { return shortest_[offset.value].size() > 1; }

  // These replace the contents of `ways`. The first gives all shortest ways without wild hops, and
  // the second the shortest of all those that avoid `dead`, which may be none.
  void tied_ways(ChipId from, ChipId to, std::vector<Way>& ways) const;
  void live_ways(ChipId from, ChipId to, const DeadLinks& dead, std::vector<Way>& ways) const;

 private:
  void add_ways(std::array<int8_t, 2> wild, ChipId from, ChipId to, std::vector<Way>& ways) const;
  bool is_live(ChipId from, const Way& way, const DeadLinks& dead) const;
  // Calls visit(port, hops) for each leg.
  void for_each_leg(const Way& way, auto visit) const;

  const Topology& topology_;
  AxisOrder order_;
  std::vector<std::vector<std::array<int16_t, kAxes>>> shortest_;  // By offset, on a torus.
};

}  // namespace podemu
