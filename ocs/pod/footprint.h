#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ocs/pod/part.h"

namespace podemu {

// Where in a pod a slice stands.
struct Site {
  static constexpr int kVacant = -1;

  std::vector<int> cubes;  // For each of the slice's cubes, x first.
  int corner = 0;          // For a slice within a cube: the place of its chip 0,0,0.

  bool is_complete() const;
  bool operator==(const Site&) const = default;
};

// The room that a slice takes. A torus that is not real hardware takes cubes for its chips in the
// order of their ids, and no switches.
struct Room {
  explicit Room(const Topology& topology);

  int cubes = 1;
  ChipMask block = kWholeCube;  // Of each cube, with the corner at place 0.
  std::vector<int> corners{
      0};  // Where it may stand. Blocks are aligned, so they pack without gaps.

  bool shares_a_cube() const { return block != kWholeCube; }
  ChipMask at(int corner) const { return block << corner; }
};

// A slice at a site: which of the pod's parts are which of its own.
class Footprint {
 public:
  Footprint(std::shared_ptr<const Topology> topology, Site site);
  // At the start of a pod of its own. A job keeps its faults in these terms, so that its history
  // does not depend on where it stands.
  explicit Footprint(std::shared_ptr<const Topology> topology);

  const Topology& topology() const { return *topology_; }
  const std::shared_ptr<const Topology>& shared_topology() const { return topology_; }
  const Site& site() const { return site_; }

  PodChip pod_chip(ChipId chip) const;
  std::optional<ChipId> chip_on(PodChip chip) const;

  // Those that are the slice's.
  std::vector<ChipId> chips_in(const Part& part) const;
  // Of a cable or a switch: both directions, ascending.
  std::vector<Link> links_through(const Part& part) const;
  // Its hosts or cubes, in the order of their first chips.
  std::vector<Part> parts(Part::Kind kind) const;

  // What stands in the place of `part` when the slice is at `other`. None if it is not the slice's.
  std::optional<Part> counterpart(const Part& part, const Footprint& other) const;

 private:
  std::shared_ptr<const Topology> topology_;
  Site site_;
};

}  // namespace podemu
