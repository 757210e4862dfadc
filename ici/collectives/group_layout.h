#pragma once

#include <span>
#include <vector>

#include "ici/topology.h"

namespace podemu {

// One dimension of a grid of chips.
struct Line {
  int length = 1;
  int stride = 1;       // Hops from one chip to the next, where that is known.
  bool closed = false;  // The last chip is that near the first, over links of its own.

  auto operator<=>(const Line&) const = default;
};

// A group's chips as a grid. Cells are numbered with the first line's position most significant.
struct Grid {
  std::vector<Line> lines;
  std::vector<ChipId> cells;
};

// A grid along the physical axes for each axis that the group spans, starting with that axis; none
// if the group has no such shape.
//
// A box of chips gives its own edges. In a twisted torus a cable that wraps round leads on to other
// chips, so the first line is the whole cycle and the later ones are what is left. A group that
// allows both gets what it prefers.
std::vector<Grid> physical_grids(const Topology& topology, const std::vector<ChipId>& group,
                                 bool prefers_cycles);

// The group in the order given, cut into up to `most_lines` lines of lengths as equal as can be.
Grid plain_grid(const std::vector<ChipId>& group, int most_lines);

// Reorders each line that is not closed (0 2 3 1), so that no hop of its ring runs its whole
// length.
void fold_open_lines(Grid& grid);

// The cells of a box in an order in which each is next to the one before, and the last next to the
// first if the box allows it. Here the first dimension is the least significant.
std::vector<int> ring_through(std::span<const int> lengths);

// One line through all cells of the grid.
Grid as_one_ring(const Grid& grid);

}  // namespace podemu
