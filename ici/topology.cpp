#include "ici/topology.h"

#include <fmt/format.h>

namespace podemu {

Topology::Topology(std::string name, Coord extent, bool wraps)
    : name_(std::move(name)), extent_(extent), wraps_(wraps) {
  for (int z = 0; z < extent[2]; ++z) {
    for (int y = 0; y < extent[1]; ++y) {
      for (int x = 0; x < extent[0]; ++x) coords_.push_back({x, y, z});
    }
  }
  for (int index = 0; index < link_slots(); ++index) {
    const Link link = Link::at(index);
    const int length = extent[link.axis];
    Coord far = coord(link.chip);
    far[link.axis] += link.sign;
    if (wraps && length > 1) far[link.axis] = (far[link.axis] + length) % length;
    peers_.push_back(contains(far) ? chip_at(far) : ChipId{-1});
  }
}

bool Topology::contains(const Coord& coord) const {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (coord[axis] < 0 || coord[axis] >= extent_[axis]) return false;
  }
  return true;
}

ChipId Topology::chip_at(const Coord& coord) const {
  return {coord[0] + extent_[0] * (coord[1] + extent_[1] * coord[2])};
}

std::string Topology::describe(ChipId chip) const {
  return fmt::format("{}", fmt::join(coord(chip), ","));
}

std::string Topology::describe(Link link) const {
  return fmt::format("{}:{}{}", describe(link.chip), link.sign > 0 ? '+' : '-', "xyz"[link.axis]);
}

}  // namespace podemu
