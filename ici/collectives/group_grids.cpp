#include "ici/collectives/group_grids.h"

#include <algorithm>

namespace podemu {
namespace {

bool sends_to_whole_line(Algorithm algorithm) {
  return algorithm == Algorithm::Direct || algorithm == Algorithm::LowLatency;
}

std::vector<Grid> grids_for(const Topology& topology, const std::vector<ChipId>& group,
                            Algorithm algorithm) {
  // The cycles of a twisted torus all meet half way round, so direct sends there would share one
  // path.
  std::vector<Grid> grids = physical_grids(topology, group, !sends_to_whole_line(algorithm));
  if (grids.empty()) return {plain_grid(group, sends_to_whole_line(algorithm) ? kAxes : 1)};
  if (algorithm == Algorithm::SingleRing) grids = {as_one_ring(grids.front())};
  if (algorithm == Algorithm::OneWayRing) grids.resize(1);
  for (Grid& grid : grids) fold_open_lines(grid);
  return grids;
}

// For each line of a colour: the share of the colour's data that its busiest link carries.
std::vector<double> link_loads(const std::vector<Line>& lines, Algorithm algorithm) {
  std::vector<double> loads;
  double piece = 1;
  for (const Line& line : lines) {
    const double n = line.length;
    if (algorithm != Algorithm::LowLatency) piece /= n;
    const double pieces = sends_to_whole_line(algorithm) && n > 1 ? n * n / 4 : n - 1;
    loads.push_back(piece * pieces * line.stride / (line.closed ? 2 : 1));
  }
  return loads;
}

// The colours go through their lines in step, so each depth lasts as long as its slowest colour.
std::vector<int> best_shares(const std::vector<std::vector<Line>>& colours, Algorithm algorithm) {
  constexpr int kAll = GroupGrids::kAllShares;
  const int count = static_cast<int>(colours.size());
  std::vector<std::vector<double>> loads(count);
  for (int colour = 0; colour < count; ++colour)
    loads[colour] = link_loads(colours[colour], algorithm);
  using Starts = std::array<int, kAxes + 1>;
  const auto time = [&](const Starts& starts) {
    double total = 0;
    for (size_t depth = 0; depth < loads[0].size(); ++depth) {
      double slowest = 0;
      for (int colour = 0; colour < count; ++colour)
        slowest = std::max(slowest, (starts[colour + 1] - starts[colour]) * loads[colour][depth]);
      total += slowest;
    }
    return total;
  };
  Starts best{0, kAll / count, std::min(kAll, 2 * kAll / count), kAll};
  double least = time(best);
  for (int second = count > 1 ? 0 : kAll; second <= kAll; ++second) {
    for (int third = count > 2 ? second : kAll; third <= kAll; ++third) {
      const Starts starts{0, second, third, kAll};
      if (time(starts) >= least * (1 - 1e-9)) continue;
      least = time(starts);
      best = starts;
    }
  }
  return {best.begin(), best.begin() + count + 1};
}

}  // namespace

GroupGrids::GroupGrids(const Topology& topology, const Groups& groups, Algorithm algorithm)
    : members_(topology.chips()) {
  for (const std::vector<ChipId>& group : groups) {
    const std::vector<Grid> grids = grids_for(topology, group, algorithm);
    std::vector<std::vector<Line>> colours(grids.size());
    std::ranges::transform(grids, colours.begin(), &Grid::lines);
    depth_ = std::max(depth_, static_cast<int>(colours[0].size()));
    const auto shape = std::ranges::find(shapes_, colours, &Shape::colours) - shapes_.begin();
    if (shape == std::ssize(shapes_)) shapes_.push_back({colours, best_shares(colours, algorithm)});

    const int size = static_cast<int>(group.size());
    const int first_cell = static_cast<int>(cells_[0].size());
    for (int rank = 0; rank < size; ++rank)
      members_[group[rank].value] = {static_cast<int>(shape), rank, size, first_cell};
    for (std::vector<ChipId>& cells : cells_) cells.resize(first_cell + size);
    for (size_t colour = 0; colour < grids.size(); ++colour) {
      link_lines(grids[colour], colour);
      for (int cell = 0; cell < size; ++cell) {
        const ChipId chip = cells_[colour][first_cell + cell] = grids[colour].cells[cell];
        members_[chip.value].cell[colour] = cell;
      }
    }
  }
  for (Shape& shape : shapes_) {
    for (std::vector<Line>& lines : shape.colours) lines.resize(depth_);
  }
}

void GroupGrids::link_lines(const Grid& grid, size_t colour) {
  size_t span = grid.cells.size();
  for (size_t depth = 0; depth < kAxes; ++depth) {
    const size_t below = depth < grid.lines.size() ? span / grid.lines[depth].length : 1;
    for (size_t first = 0; first < grid.cells.size(); first += span) {
      for (size_t cell = 0; cell < span; ++cell) {
        const size_t next = cell + below < span ? cell + below : cell + below - span;
        members_[grid.cells[first + cell].value].next[colour][depth] = grid.cells[first + next];
      }
    }
    span = below;
  }
}

GroupGrids::Seat GroupGrids::seat(ChipId chip, int colour, int depth) const {
  const Member& member = members_[chip.value];
  const std::vector<Line>& lines = shapes_[member.shape].colours[colour];
  int below = 1;
  for (int later = depth + 1; later < depth_; ++later) below *= lines[later].length;
  const int cell = member.cell[colour];
  const int length = lines[depth].length;
  return {&cells_[colour][member.first_cell], cell, length, cell / below % length, below};
}

void GroupGrids::line_mates(ChipId chip, bool only_neighbours, std::vector<ChipId>& chips) const {
  chips.clear();
  for (int colour = 0; colour < colours(chip); ++colour) {
    for (int depth = 0; depth < depth_; ++depth) {
      const Seat place = seat(chip, colour, depth);
      const int step = only_neighbours ? std::max(1, place.length - 2) : 1;
      for (int distance = 1; distance < place.length; distance += step)
        chips.push_back(place.chip_at(place.moved(distance)));
    }
  }
  std::ranges::sort(chips);
  chips.erase(std::unique(chips.begin(), chips.end()), chips.end());
}

bool GroupGrids::repeats_under(const Topology& topology, ChipId shift) const {
  const ChipId back = topology.offset(shift, {0});
  for (ChipId chip; chip.value < topology.chips(); ++chip.value) {
    const Member& member = members_[chip.value];
    const Member& image = members_[topology.offset(back, chip).value];
    if (member.shape != image.shape) return false;
    for (int colour = colours(chip); colour-- > 0;) {
      for (int depth = 0; depth < depth_; ++depth) {
        if (image.next[colour][depth] != topology.offset(back, member.next[colour][depth]))
          return false;
      }
    }
  }
  return true;
}

}  // namespace podemu
