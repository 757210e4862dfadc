#include "ocs/pod/footprint.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "base/units.h"

namespace podemu {
namespace {

bool is_within_a_cube(const Topology& topology) {
  return topology.is_real() && cubes_in(topology) == 0 &&
         std::ranges::max(topology.extent()) <= kCubeSide;
}

Coord grid_of(const Topology& topology) {
  const Coord& extent = topology.extent();
  return {extent[0] / kCubeSide, extent[1] / kCubeSide, extent[2] / kCubeSide};
}

Site first_site(const Topology& topology) {
  Site site{std::vector<int>(ceil_div(topology.chips(), kChipsInCube))};
  std::iota(site.cubes.begin(), site.cubes.end(), 0);
  return site;
}

}  // namespace

bool Site::is_complete() const { return !cubes.empty() && std::ranges::count(cubes, kVacant) == 0; }

Room::Room(const Topology& topology)
    : cubes(static_cast<int>(ceil_div(topology.chips(), kChipsInCube))) {
  if (!is_within_a_cube(topology)) return;
  block = 0;
  for (ChipId chip; chip.value < topology.chips(); ++chip.value)
    block |= ChipMask{1} << place_at(topology.coord(chip));
  for (int place = 1; place < kChipsInCube; ++place) {
    const auto is_aligned = [](int start, int length) {
      return start % length == 0 && start + length <= kCubeSide;
    };
    if (std::ranges::equal(coord_of(place), topology.extent(), is_aligned))
      corners.push_back(place);
  }
}

Footprint::Footprint(std::shared_ptr<const Topology> topology, Site site)
    : topology_(std::move(topology)), site_(std::move(site)) {}

Footprint::Footprint(std::shared_ptr<const Topology> topology)
    : topology_(std::move(topology)), site_(first_site(*topology_)) {}

PodChip Footprint::pod_chip(ChipId chip) const {
  const Coord& at = topology_->coord(chip);
  if (is_within_a_cube(*topology_)) return {site_.cubes[0], site_.corner + place_at(at)};
  if (cubes_in(*topology_) == 0)
    return {site_.cubes[chip.value / kChipsInCube], chip.value % kChipsInCube};
  const Coord grid = grid_of(*topology_);
  const int slot =
      at[0] / kCubeSide + grid[0] * (at[1] / kCubeSide + grid[1] * (at[2] / kCubeSide));
  return {site_.cubes[slot], place_at({at[0] % kCubeSide, at[1] % kCubeSide, at[2] % kCubeSide})};
}

std::optional<ChipId> Footprint::chip_on(PodChip chip) const {
  const auto slot =
      static_cast<int>(std::ranges::find(site_.cubes, chip.cube) - site_.cubes.begin());
  if (slot == std::ssize(site_.cubes)) return std::nullopt;
  Coord at = coord_of(chip.place);
  if (is_within_a_cube(*topology_)) {
    for (int axis = 0; axis < kAxes; ++axis) at[axis] -= coord_of(site_.corner)[axis];
    return topology_->contains(at) ? std::optional(topology_->chip_at(at)) : std::nullopt;
  }
  if (cubes_in(*topology_) == 0) {
    const ChipId id{slot * kChipsInCube + chip.place};
    return id.value < topology_->chips() ? std::optional(id) : std::nullopt;
  }
  const Coord grid = grid_of(*topology_);
  return topology_->chip_at({at[0] + slot % grid[0] * kCubeSide,
                             at[1] + slot / grid[0] % grid[1] * kCubeSide,
                             at[2] + slot / grid[0] / grid[1] * kCubeSide});
}

std::vector<ChipId> Footprint::chips_in(const Part& part) const {
  std::vector<ChipId> chips;
  for (ChipMask left = part.chips(); left != 0; left &= left - 1) {
    if (const auto chip = chip_on({part.chip.cube, std::countr_zero(left)})) chips.push_back(*chip);
  }
  return chips;
}

std::vector<Link> Footprint::links_through(const Part& part) const {
  if (part.kind == Part::Kind::Switch) return podemu::links_through(*topology_, part.optical);
  const std::optional<ChipId> chip = chip_on(part.chip);
  if (part.kind != Part::Kind::Cable || !chip || !topology_->has(Link::of(*chip, part.port)))
    return {};
  const Link link = Link::of(*chip, part.port);
  return {std::min(link, topology_->reverse(link)), std::max(link, topology_->reverse(link))};
}

std::vector<Part> Footprint::parts(Part::Kind kind) const {
  std::vector<Part> parts;
  std::set<PodChip> seen;
  for (ChipId chip; chip.value < topology_->chips(); ++chip.value) {
    const Part part = Part::around(pod_chip(chip), kind);
    if (seen.insert(part.chip).second) parts.push_back(part);
  }
  return parts;
}

std::optional<Part> Footprint::counterpart(const Part& part, const Footprint& other) const {
  const bool is_wiring = part.kind == Part::Kind::Cable || part.kind == Part::Kind::Switch;
  if (is_wiring && links_through(part).empty()) return std::nullopt;
  if (!part.is_in_cube()) return part;
  const std::vector<ChipId> chips = chips_in(part);
  if (chips.empty()) return std::nullopt;
  Part moved = Part::around(other.pod_chip(chips.front()), part.kind);
  moved.port = part.port;
  return moved;
}

}  // namespace podemu
