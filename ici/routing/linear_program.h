#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace podemu {

// Minimises a linear cost. This is the only place that knows the solvers, CLP and CBC. They are
// bounded by steps and never by seconds, so that a busy host gets the same routes.
class LinearProgram {
 public:
  static constexpr double kUnbounded = 1e30;

  struct Entry {
    int index;
    double value;
  };

  LinearProgram();
  ~LinearProgram();

  // These return its number. A row's entries are for columns that were there at the last solve, or
  // for the first column.
  int add_row(double least, double most, std::span<const Entry> columns = {});
  int add_column(double cost, double most, std::span<const Entry> rows = {});
  void set_least(int column, double least);

  struct Solution {
    std::vector<double> values;  // By column.
    std::vector<double> duals;   // By row.
    double work = 0;             // Pivots times rows, to which its time is roughly proportional.
  };
  // Goes on from the last solution. Gives nothing if it needs more than `most_pivots`.
  std::optional<Solution> solve(int most_pivots);
  // In whole numbers: the best values that cost less than `cutoff`, if it finds any.
  std::optional<std::vector<double>> solve_whole(double cutoff, int most_nodes, int most_pivots);

 private:
  struct Solver;
  std::unique_ptr<Solver> solver_;
};

}  // namespace podemu
