#pragma once

#include <optional>
#include <vector>

#include "ici/distances.h"
#include "ici/routing/routes.h"

namespace podemu {

// Finds the cheapest live path of at most so many hops, by Bellman-Ford from the source.
class PathSearch {
 public:
  // The arguments must outlive this.
  PathSearch(const Routes& routes, const Symmetry& symmetry);

  int fewest_hops(ChipId from, ChipId to) { return distances_.between(from, to); }

  // `prices` are positive, by class of links. Gives nothing unless a path costs less than `limit`.
  std::optional<Path> cheapest(ChipId from, ChipId to, int most_hops,
                               const std::vector<double>& prices, double limit);

 private:
  struct Label {
    double cost;
    ChipId chip;
    int before;
    Port port;
  };

  const Routes& routes_;
  const Symmetry& symmetry_;
  Distances distances_;
  std::vector<Label> labels_;
  std::vector<int> best_;  // By chip: its cheapest label, or -1.
};

}  // namespace podemu
