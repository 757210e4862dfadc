#pragma once

#include <vector>

#include "ici/balancing/path_search.h"
#include "ici/routing/linear_program.h"
#include "ici/routing/spread.h"

namespace podemu {

// What one pair sends in a phase.
struct Demand {
  ChipId from;
  ChipId to;
  double size = 0;
};

// The linear program that spreads a phase's demands over paths, to finish the slowest link soonest.
//
// It starts from the table's paths, and each variable is an amount that leaves its table path for
// another. Paths are found as they are needed (column generation), and only the links that they
// touch become rows. So one dead link in a pod makes a small program.
class FlowProgram {
 public:
  // `slowness` and `loads` are by class of links, and their products are times, of which the
  // largest is 1. The loads include those of `demands`. `weight` is that time's share of the whole
  // collective's. The first two arguments must outlive this.
  FlowProgram(const Routes& routes, const Symmetry& symmetry, std::vector<double> slowness,
              std::vector<double> loads, const std::vector<Demand>& demands, double weight);

  // Adds paths and solves, until that reaches `least_time` or gains too little for the work. A path
  // may have `most_hops`, but not more than `detour` beyond the shortest, unless the table's has.
  void improve(int most_hops, int detour, double least_time);

  double time() const { return time_; }
  int longest_branch() const;
  Spread::Branches branches(const Spread& spread) const;

 private:
  struct Detour {
    Path path;
    std::vector<int> links;
    int column = 0;
    double moved = 0;
  };

  struct Flow {
    Demand demand;
    std::vector<int> links;  // Of its table path.
    int row = -1;
    std::vector<Detour> detours;
  };

  std::vector<int> links_of(ChipId from, const Path& path) const;
  double time_of(int link) const { return loads_[link] * slowness_[link]; }
  std::vector<double> prices() const;
  bool add_detours(int most_hops, int detour);
  void add_detour(Flow& flow, Path path);
  std::optional<double> solve();

  const Routes& routes_;
  const Symmetry& symmetry_;
  PathSearch search_;
  std::vector<double> slowness_;
  std::vector<double> table_loads_;
  std::vector<double> loads_;
  std::vector<Flow> flows_;
  size_t next_flow_ = 0;

  LinearProgram program_;
  int time_column_;
  std::vector<int> rows_;  // By class of links, or -1.
  std::vector<double> duals_;
  double weight_;
  double time_ = 1;
  int detours_ = 0;
  int64_t searches_ = 0;
  bool has_given_up_ = false;
};

}  // namespace podemu
