#include "ici/balancing/path_search.h"

#include <algorithm>

namespace podemu {

PathSearch::PathSearch(const Routes& routes, const Symmetry& symmetry)
    : routes_(routes),
      symmetry_(symmetry),
      distances_(routes.topology()),
      best_(routes.topology().chips(), -1) {}

std::optional<Path> PathSearch::cheapest(ChipId from, ChipId to, int most_hops,
                                         const std::vector<double>& prices, double limit) {
  for (const Label& label : labels_) best_[label.chip.value] = -1;
  labels_ = {{0, from, -1, 0}};
  best_[from.value] = 0;
  for (int hops = 1, first = 0; hops <= most_hops; ++hops) {
    for (const int end = static_cast<int>(labels_.size()); first < end; ++first) {
      const Label label = labels_[first];
      for (Port port = 0; port < kLinksPerChip; ++port) {
        const ChipId next = routes_.topology().peer(label.chip, port);
        if (next.value < 0 || routes_.dead().contains(label.chip, port)) continue;
        const Label longer{label.cost + prices[symmetry_.link_class(label.chip, port)], next, first,
                           port};
        int& best = best_[next.value];
        if (longer.cost >= (best < 0 ? limit : std::min(limit, labels_[best].cost)) ||
            hops + distances_.between(to, next) > most_hops)
          continue;
        if (best < end) {
          best = static_cast<int>(labels_.size());
          labels_.emplace_back();
        }
        labels_[best] = longer;
        if (next == to) limit = longer.cost;
      }
    }
  }
  if (best_[to.value] < 0) return std::nullopt;
  Path path;
  for (int label = best_[to.value]; label > 0; label = labels_[label].before)
    path.push_back(labels_[label].port);
  std::ranges::reverse(path);
  return path;
}

}  // namespace podemu
