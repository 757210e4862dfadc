#include "ici/switches.h"

#include <algorithm>

#include "base/text.h"

namespace podemu {

std::string to_string(Switch optical) {
  return "xyz"[optical.axis] + std::to_string(optical.position);
}

std::optional<Switch> parse_switch(std::string_view text) {
  if (text.empty() || text[0] < 'x' || text[0] > 'z') return std::nullopt;
  const int64_t position = parse_count(text.substr(1)).value_or(kSwitchesPerAxis);
  if (position >= kSwitchesPerAxis) return std::nullopt;
  return Switch{text[0] - 'x', static_cast<int>(position)};
}

bool is_whole_cubes(const Coord& extent) {
  return std::ranges::all_of(extent, [](int length) { return length % kCubeSide == 0; });
}

int cubes_in(const Topology& topology) {
  const bool has_cubes = topology.is_real() && is_whole_cubes(topology.extent());
  return has_cubes ? topology.chips() / (kCubeSide * kCubeSide * kCubeSide) : 0;
}

std::optional<Switch> switch_at(const Coord& at, Port port) {
  const int axis = axis_of(port);
  if (at[axis] % kCubeSide != (port % 2 == 0 ? kCubeSide - 1 : 0)) return std::nullopt;
  const int a = at[axis == 0 ? 1 : 0] % kCubeSide;
  const int b = at[axis == 2 ? 1 : 2] % kCubeSide;
  return Switch{axis, a + kCubeSide * b};
}

std::optional<Switch> switch_of(const Topology& topology, Link link) {
  if (cubes_in(topology) == 0) return std::nullopt;
  return switch_at(topology.coord(link.chip), link.port());
}

std::vector<Link> links_through(const Topology& topology, Switch optical) {
  std::vector<Link> links;
  for (ChipId chip; chip.value < topology.chips(); ++chip.value) {
    for (const int sign : {-1, 1}) {
      const Link link = Link::of(chip, port_along(optical.axis, sign));
      if (topology.has(link) && switch_of(topology, link) == optical) links.push_back(link);
    }
  }
  return links;
}

}  // namespace podemu
