#pragma once

#include <vector>

#include "ici/collectives/schedule.h"

namespace podemu {

// The groups of a collective, each laid out as a grid whose lines are the rings that it uses.
//
// A group that is a box of chips gets a ring along each physical axis that it spans. Where the
// ends of such a line are not joined, the ring is folded (0 2 3 1), so that no hop runs its whole
// length. Any other group is one ring, in the order given.
class RingGrid {
 public:
  struct Axis {
    int length = 1;
    bool closed = false;  // The ring has its links to itself in both directions.

    bool operator==(const Axis&) const = default;
  };

  RingGrid(const Topology& topology, const Groups& groups);

  // Those longer than 1, so none for groups of one chip.
  const std::vector<Axis>& axes() const { return axes_; }
  int group_size() const { return group_size_; }

  const Coord& position(ChipId chip) const { return members_[chip.value].position; }
  int rank(ChipId chip) const { return members_[chip.value].rank; }
  // The chip at `position` in the group of `member`.
  ChipId chip_at(ChipId member, const Coord& position) const;
  ChipId neighbour(ChipId chip, int axis, int direction) const;

 private:
  struct Member {
    int group = 0;
    int rank = 0;
    Coord position{};
  };

  bool lay_along_axes(const Topology& topology, const Groups& groups);
  void lay_as_given(const Groups& groups);
  int cell_of(int group, const Coord& position) const;

  int group_size_;
  std::vector<Axis> axes_;
  std::vector<Member> members_;
  std::vector<ChipId> cells_;
};

}  // namespace podemu
