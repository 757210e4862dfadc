#include "ici/routing/wild_first.h"

#include <algorithm>
#include <cstdlib>

#include "ici/distances.h"

namespace podemu {

AxisOrder dimension_order(const Topology& topology, const DeadLinks& dead) {
  std::array<bool, kAxes> is_faulty{};
  for (const Link link : dead.links()) is_faulty[link.axis] = true;
  AxisOrder order{0, 1, 2};
  std::ranges::stable_sort(order, std::greater{}, [&](int axis) {
    return std::pair(is_faulty[axis], topology.extent()[axis]);
  });
  return order;
}

int WildFirst::Way::hops() const {
  return std::abs(wild[0]) + std::abs(wild[1]) + std::abs(steps[0]) + std::abs(steps[1]) +
         std::abs(steps[2]);
}

WildFirst::WildFirst(const Topology& topology, const AxisOrder& order)
    : topology_(topology), order_(order) {
  if (!topology.is_torus()) return;
  const Reach reach(topology, {}, {0});
  shortest_.resize(topology.chips());
  shortest_[0] = {{}};
  for (const ChipId chip : reach.order) {
    for (Port port = 0; port < kLinksPerChip; ++port) {
      const ChipId next = topology.peer(chip, port);
      if (next.value < 0 || reach.hops[next.value] <= reach.hops[chip.value]) continue;
      auto& known = shortest_[next.value];
      for (auto steps : shortest_[chip.value]) {
        steps[axis_of(port)] += Link::of(chip, port).sign;
        if (std::ranges::find(known, steps) == known.end()) known.push_back(steps);
      }
    }
  }
}

void WildFirst::for_each_leg(const Way& way, auto visit) const {
  visit(port_along(order_[2], way.wild[0]), std::abs(way.wild[0]));
  visit(port_along(order_[1], way.wild[1]), std::abs(way.wild[1]));
  for (const int axis : order_) visit(port_along(axis, way.steps[axis]), std::abs(way.steps[axis]));
}

void WildFirst::spell(const Way& way, Path& path) const {
  path.resize(way.hops());
  Port* next = path.data();
  for_each_leg(way, [&](Port port, int hops) {
    while (hops-- > 0) *next++ = port;
  });
}

WildFirst::Way WildFirst::plain_way(ChipId from, ChipId to) const {
  Way way;
  const Coord& source = topology_.coord(from);
  if (topology_.is_torus()) way.steps = shortest_[topology_.offset(from, to).value].front();
  for (int axis = 0; axis < kAxes; ++axis) {
    const int length = topology_.extent()[axis];
    if (!topology_.is_torus()) {
      way.steps[axis] = static_cast<int16_t>(topology_.coord(to)[axis] - source[axis]);
    } else if (2 * std::abs(way.steps[axis]) == length && !topology_.is_twisted()) {
      way.steps[axis] = static_cast<int16_t>(source[axis] % 2 == 0 ? length / 2 : -length / 2);
    }
  }
  return way;
}

void WildFirst::add_ways(std::array<int8_t, 2> wild, ChipId from, ChipId to,
                         std::vector<Way>& ways) const {
  if (!topology_.is_torus()) return ways.push_back({wild, plain_way(from, to).steps});
  for (const auto& steps : shortest_[topology_.offset(from, to).value])
    ways.push_back({wild, steps});
}

void WildFirst::tied_ways(ChipId from, ChipId to, std::vector<Way>& ways) const {
  ways.clear();
  add_ways({}, from, to, ways);
}

bool WildFirst::is_live(ChipId from, const Way& way, const DeadLinks& dead) const {
  bool is_live = true;
  for_each_leg(way, [&](Port port, int hops) {
    for (; hops > 0 && is_live; --hops) {
      is_live = !dead.contains(from, port);
      from = topology_.peer(from, port);
    }
  });
  return is_live;
}

void WildFirst::live_ways(ChipId from, ChipId to, const DeadLinks& dead,
                          std::vector<Way>& ways) const {
  const auto after = [&](ChipId chip, int axis, int sign) {
    return sign == 0 || chip.value < 0 ? chip : topology_.peer(chip, port_along(axis, sign));
  };
  ways.clear();
  for (const int8_t last : {0, 1, -1}) {
    for (const int8_t middle : {0, 1, -1}) {
      const ChipId start = after(after(from, order_[2], last), order_[1], middle);
      if (start.value >= 0) add_ways({last, middle}, start, to, ways);
    }
  }
  // A wild hop that the same axis follows at once is no wild hop.
  std::erase_if(ways, [&](const Way& way) {
    const bool first_idle = way.steps[order_[0]] == 0;
    const bool middle_idle = way.steps[order_[1]] == 0;
    return first_idle &&
           (way.wild[1] != 0 ? !middle_idle || way.wild[0] == 0 : way.wild[0] != 0 && middle_idle);
  });
  while (!ways.empty()) {
    const int hops = std::ranges::min(ways, {}, &Way::hops).hops();
    std::erase_if(ways,
                  [&](const Way& way) { return way.hops() == hops && !is_live(from, way, dead); });
    if (std::ranges::find(ways, hops, &Way::hops) == ways.end()) continue;
    std::erase_if(ways, [&](const Way& way) { return way.hops() > hops; });
    return;
  }
}

}  // namespace podemu
