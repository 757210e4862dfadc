#include "ici/collectives/ring_grid.h"

#include <algorithm>

namespace podemu {
namespace {

struct Ring {
  std::vector<int> coordinates;  // In ring order.
  bool closed;
};

Ring ring_along(const Topology& topology, const std::vector<ChipId>& group, int axis) {
  std::vector<int> sorted;
  sorted.reserve(group.size());
  for (const ChipId chip : group) sorted.push_back(topology.coord(chip)[axis]);
  std::ranges::sort(sorted);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());

  int widest_gap = 0;
  for (size_t i = 1; i < sorted.size(); ++i)
    widest_gap = std::max(widest_gap, sorted[i] - sorted[i - 1]);
  const int closing_gap = topology.extent()[axis] - sorted.back() + sorted.front();
  if (topology.wraps() && sorted.size() > 2 && closing_gap <= widest_gap) return {sorted, true};

  std::vector<int> folded(sorted.size());
  for (size_t i = 0; i < sorted.size(); ++i) {
    folded[i % 2 == 0 ? i / 2 : sorted.size() - 1 - i / 2] = sorted[i];
  }
  return {folded, false};
}

}  // namespace

RingGrid::RingGrid(const Topology& topology, const Groups& groups)
    : group_size_(static_cast<int>(groups.front().size())),
      members_(topology.chips()),
      cells_(topology.chips()) {
  if (!lay_along_axes(topology, groups)) lay_as_given(groups);
  for (int group = 0; group < std::ssize(groups); ++group) {
    for (int rank = 0; rank < group_size_; ++rank) {
      const ChipId chip = groups[group][rank];
      Member& member = members_[chip.value];
      member.group = group;
      member.rank = rank;
      cells_[cell_of(group, member.position)] = chip;
    }
  }
}

// Every chip runs the same rounds, so this fails unless all groups are boxes of one shape.
bool RingGrid::lay_along_axes(const Topology& topology, const Groups& groups) {
  for (const std::vector<ChipId>& group : groups) {
    std::vector<Axis> axes;
    int box = 1;
    for (int physical_axis = 0; physical_axis < kAxes; ++physical_axis) {
      const Ring ring = ring_along(topology, group, physical_axis);
      const int length = static_cast<int>(ring.coordinates.size());
      if (length == 1) continue;
      for (const ChipId chip : group) {
        const auto found = std::ranges::find(ring.coordinates, topology.coord(chip)[physical_axis]);
        members_[chip.value].position[axes.size()] =
            static_cast<int>(found - ring.coordinates.begin());
      }
      axes.push_back({length, ring.closed});
      box *= length;
    }
    if (&group == &groups.front()) axes_ = axes;
    if (box != group_size_ || axes != axes_) return false;
  }
  return true;
}

void RingGrid::lay_as_given(const Groups& groups) {
  axes_ = {{group_size_, false}};
  for (const std::vector<ChipId>& group : groups) {
    for (int rank = 0; rank < group_size_; ++rank)
      members_[group[rank].value].position = {rank, 0, 0};
  }
}

int RingGrid::cell_of(int group, const Coord& position) const {
  int cell = group;
  for (size_t axis = 0; axis < axes_.size(); ++axis)
    cell = cell * axes_[axis].length + position[axis];
  return cell;
}

ChipId RingGrid::chip_at(ChipId member, const Coord& position) const {
  return cells_[cell_of(members_[member.value].group, position)];
}

ChipId RingGrid::neighbour(ChipId chip, int axis, int direction) const {
  Coord next = position(chip);
  const int length = axes_[axis].length;
  next[axis] = (next[axis] + direction + length) % length;
  return chip_at(chip, next);
}

}  // namespace podemu
