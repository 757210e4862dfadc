#include "ici/collectives/group_layout.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_set>

namespace podemu {
namespace {

struct Edge {
  int axis = 0;
  std::vector<int> coordinates;  // Ascending.
  Line line;
};

Edge edge_along(const Topology& topology, const std::vector<ChipId>& group, int axis) {
  std::vector<bool> is_used(topology.extent()[axis]);
  for (const ChipId chip : group) is_used[topology.coord(chip)[axis]] = true;
  Edge edge{axis};
  for (int at = 0; at < std::ssize(is_used); ++at) {
    if (!is_used[at]) continue;
    if (!edge.coordinates.empty())
      edge.line.stride = std::max(edge.line.stride, at - edge.coordinates.back());
    edge.coordinates.push_back(at);
  }
  edge.line.length = static_cast<int>(edge.coordinates.size());

  Coord end = topology.coord(group.front());
  end[axis] = edge.coordinates.back();
  ChipId at = topology.chip_at(end);
  end[axis] = edge.coordinates.front();
  for (int hop = 0; hop < edge.line.stride && at.value >= 0 && !edge.line.closed; ++hop) {
    at = topology.peer(at, port_along(axis, 1));
    edge.line.closed = edge.line.length > 2 && at == topology.chip_at(end);
  }
  return edge;
}

std::vector<Grid> box_grids(const Topology& topology, const std::vector<ChipId>& group) {
  std::vector<Edge> edges;
  size_t box = 1;
  for (int axis = 0; axis < kAxes; ++axis) {
    Edge edge = edge_along(topology, group, axis);
    box *= edge.line.length;
    if (edge.line.length > 1) edges.push_back(std::move(edge));
  }
  std::vector<Grid> grids(box == group.size() ? edges.size() : 0);
  for (Grid& grid : grids) {
    grid.cells = {group.front()};
    for (const Edge& edge : edges) {
      grid.lines.push_back(edge.line);
      std::vector<ChipId> cells;
      for (const ChipId chip : grid.cells) {
        Coord at = topology.coord(chip);
        for (const int coordinate : edge.coordinates) {
          at[edge.axis] = coordinate;
          cells.push_back(topology.chip_at(at));
        }
      }
      grid.cells = std::move(cells);
    }
    std::rotate(edges.begin(), edges.begin() + 1, edges.end());
  }
  return grids;
}

// Sweeps all cells so far along each axis in turn, for as long as that meets only new members.
std::optional<Grid> walked_grid(const Topology& topology, const std::vector<ChipId>& group,
                                const std::vector<int>& axes) {
  std::unordered_set<int> left;
  for (const ChipId chip : group) left.insert(chip.value);
  Grid grid{{}, {std::ranges::min(group)}};
  left.erase(grid.cells.front().value);
  for (const int axis : axes) {
    std::vector<std::vector<ChipId>> layers{grid.cells};
    std::vector<ChipId> next = grid.cells;
    while (true) {
      for (ChipId& chip : next) chip = topology.peer(chip, port_along(axis, 1));
      if (!left.contains(next.front().value)) break;
      if (!std::ranges::all_of(next, [&](ChipId chip) { return left.erase(chip.value) > 0; }))
        return std::nullopt;
      layers.push_back(next);
    }
    const int length = static_cast<int>(layers.size());
    grid.lines.push_back({length, 1, length > 2 && next == layers.front()});
    grid.cells.clear();
    for (size_t cell = 0; cell < next.size(); ++cell) {
      for (const std::vector<ChipId>& layer : layers) grid.cells.push_back(layer[cell]);
    }
  }
  return left.empty() ? std::optional(grid) : std::nullopt;
}

std::vector<Grid> walked_grids(const Topology& topology, const std::vector<ChipId>& group) {
  std::vector<int> axes;
  for (int axis = 0; axis < kAxes; ++axis) {
    const ChipId next = topology.peer(std::ranges::min(group), port_along(axis, 1));
    if (std::ranges::find(group, next) != group.end()) axes.push_back(axis);
  }
  std::vector<Grid> grids;
  while (grids.size() < axes.size()) {
    std::optional<Grid> grid = walked_grid(topology, group, axes);
    if (!grid) return {};
    grids.push_back(std::move(*grid));
    std::rotate(axes.begin(), axes.begin() + 1, axes.end());
  }
  return grids;
}

// Snakes through all columns but the first, and comes back along that one.
std::vector<int> comb(const std::vector<int>& columns, const std::vector<int>& rows) {
  std::vector<int> ring{columns[0] + rows[0]};
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t i = 1; i < columns.size(); ++i)
      ring.push_back(rows[row] + columns[row % 2 == 0 ? i : columns.size() - i]);
  }
  for (size_t row = rows.size(); row-- > 1;) ring.push_back(rows[row] + columns[0]);
  return ring;
}

}  // namespace

std::vector<Grid> physical_grids(const Topology& topology, const std::vector<ChipId>& group,
                                 bool prefers_cycles) {
  std::vector<Grid> boxes = box_grids(topology, group);
  const bool has_other_cycles =
      topology.is_twisted() || topology.form() == Topology::Form::Irregular;
  if (!has_other_cycles || (!prefers_cycles && !boxes.empty())) return boxes;
  const std::vector<Grid> cycles = walked_grids(topology, group);
  return cycles.empty() ? boxes : cycles;
}

Grid plain_grid(const std::vector<ChipId>& group, int most_lines) {
  std::vector<int> primes;
  for (int rest = static_cast<int>(group.size()), factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) primes.push_back(factor);
  }
  Grid grid{std::vector<Line>(most_lines), group};
  for (size_t i = primes.size(); i-- > 0;)
    std::ranges::min_element(grid.lines)->length *= primes[i];
  std::erase(grid.lines, Line{});
  return grid;
}

void fold_open_lines(Grid& grid) {
  int below = static_cast<int>(grid.cells.size());
  for (const Line& line : grid.lines) {
    below /= line.length;
    if (line.closed) continue;
    const std::vector<ChipId> cells = grid.cells;
    for (int cell = 0; cell < std::ssize(cells); ++cell) {
      const int position = cell / below % line.length;
      const int folded = position % 2 == 0 ? position / 2 : line.length - 1 - position / 2;
      grid.cells[cell + (folded - position) * below] = cells[cell];
    }
  }
}

std::vector<int> ring_through(std::span<const int> lengths) {
  std::vector<int> ring{0};
  for (const int length : lengths) {
    if (length == 1) continue;
    std::vector<int> line(length);
    for (int i = 0; i < length; ++i) line[i] = i * static_cast<int>(ring.size());
    // An odd number of rows ends on the far side, and needs a wrap link to get back.
    const bool is_turned = length % 2 != 0 && ring.size() % 2 == 0;
    ring = ring.size() == 1 ? line : (is_turned ? comb(line, ring) : comb(ring, line));
  }
  return ring;
}

Grid as_one_ring(const Grid& grid) {
  if (grid.lines.size() <= 1) return grid;
  std::vector<int> lengths(grid.lines.size());
  std::ranges::transform(grid.lines, lengths.rbegin(), &Line::length);
  Grid ring{{{static_cast<int>(grid.cells.size()), 1, true}}};
  for (const int cell : ring_through(lengths)) ring.cells.push_back(grid.cells[cell]);
  return ring;
}

}  // namespace podemu
