#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ici/topology.h"

// A cube is 4x4x4 chips on copper. The links on its faces are optical, and those at one position of
// two opposite faces go to the same switch, in every cube.

namespace podemu {

inline constexpr int kCubeSide = 4;
inline constexpr int kSwitchesPerAxis = kCubeSide * kCubeSide;

struct Switch {
  int axis = 0;
  int position = 0;  // a + 4b, where a and b are the other two coordinates within the cube.

  bool operator==(const Switch&) const = default;
};

std::string to_string(Switch optical);                      // x5
std::optional<Switch> parse_switch(std::string_view text);  // x0 to z15

bool is_whole_cubes(const Coord& extent);

// Zero for a slice smaller than a cube, or one that is not real hardware: those have no switches.
int cubes_in(const Topology& topology);

// The switch for this port of a chip of whole cubes. None if it is on copper.
std::optional<Switch> switch_at(const Coord& at, Port port);

// The switch that this port leads to. None if it is on copper.
std::optional<Switch> switch_of(const Topology& topology, Link link);

// Both directions of each of the slice's cables through it, ascending.
std::vector<Link> links_through(const Topology& topology, Switch optical);

}  // namespace podemu
