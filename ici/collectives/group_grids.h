#pragma once

#include <vector>

#include "ici/collectives/collective.h"
#include "ici/collectives/group_layout.h"

namespace podemu {

// The groups of a collective, laid out for an algorithm that works one line at a time.
//
// To keep every link busy, the data is cut into a colour for each axis. Each colour has a grid of
// its own, whose first line is on that axis. Groups may differ in size and shape.
class GroupGrids {
 public:
  GroupGrids(const Topology& topology, const Groups& groups, Algorithm algorithm);

  static constexpr int kAllShares = 96;

  struct Shape {
    std::vector<std::vector<Line>> colours;  // Each has depth() lines, some perhaps of one chip.
    std::vector<int> shares;                 // Where each colour starts, and then kAllShares.
  };

  int depth() const { return depth_; }
  const std::vector<Shape>& shapes() const { return shapes_; }
  const Shape& shape(ChipId chip) const { return shapes_[members_[chip.value].shape]; }
  int colours(ChipId chip) const { return static_cast<int>(shape(chip).colours.size()); }
  int group_size(ChipId chip) const { return members_[chip.value].group_size; }
  int rank(ChipId chip) const { return members_[chip.value].rank; }

  // A chip's place on one of its lines.
  struct Seat {
    const ChipId* grid;  // The group's cells.
    int cell;
    int length;
    int position;
    int below;  // The cells that the later lines span.

    int cell_at(int place) const { return cell + (place - position) * below; }
    ChipId chip_at(int place) const { return grid[cell_at(place)]; }
    // The position that far round the ring, at most once round either way.
    int moved(int distance) const { return (position + distance + length) % length; }
  };
  Seat seat(ChipId chip, int colour, int depth) const;

  // Replaces the contents of `chips` by those on the chip's lines, or only by its ring neighbours.
  void line_mates(ChipId chip, bool only_neighbours, std::vector<ChipId>& chips) const;

  bool repeats_under(const Topology& topology, ChipId shift) const;

 private:
  struct Member {
    int shape = 0;
    int rank = 0;
    int group_size = 0;
    int first_cell = 0;                                   // Of its group, in cells_.
    Coord cell{};                                         // By colour.
    std::array<std::array<ChipId, kAxes>, kAxes> next{};  // On each line, by colour and depth.
  };

  void link_lines(const Grid& grid, size_t colour);

  int depth_ = 0;
  std::vector<Shape> shapes_;
  std::vector<Member> members_;
  std::array<std::vector<ChipId>, kAxes> cells_;  // By colour.
};

}  // namespace podemu
