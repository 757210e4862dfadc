#include "ici/routing/linear_program.h"

#include <CbcHeuristic.hpp>
#include <CbcHeuristicDiveCoefficient.hpp>
#include <CbcModel.hpp>
#include <ClpSimplex.hpp>
#include <OsiClpSolverInterface.hpp>

namespace podemu {
namespace {

// Rows or columns that wait to be handed over together, since each call copies the matrix.
struct Batch {
  std::vector<double> least;
  std::vector<double> most;
  std::vector<double> costs;
  std::vector<CoinBigIndex> starts{0};
  std::vector<int> indices;
  std::vector<double> values;

  int size() const { return static_cast<int>(least.size()); }

  void add(double lower, double upper, std::span<const LinearProgram::Entry> entries) {
    least.push_back(lower);
    most.push_back(upper);
    for (const LinearProgram::Entry& entry : entries) {
      indices.push_back(entry.index);
      values.push_back(entry.value);
    }
    starts.push_back(static_cast<CoinBigIndex>(indices.size()));
  }
};

}  // namespace

struct LinearProgram::Solver {
  ClpSimplex model;
  Batch rows;
  Batch columns;

  void hand_over() {
    if (rows.size() > 0) {
      model.addRows(rows.size(), rows.least.data(), rows.most.data(), rows.starts.data(),
                    rows.indices.data(), rows.values.data());
    }
    if (columns.size() > 0) {
      model.addColumns(columns.size(), columns.least.data(), columns.most.data(),
                       columns.costs.data(), columns.starts.data(), columns.indices.data(),
                       columns.values.data());
    }
    rows = columns = {};
  }
};

LinearProgram::LinearProgram() : solver_(std::make_unique<Solver>()) {
  solver_->model.setLogLevel(0);
}

LinearProgram::~LinearProgram() = default;

int LinearProgram::add_row(double least, double most, std::span<const Entry> columns) {
  solver_->rows.add(least, most, columns);
  return solver_->model.numberRows() + solver_->rows.size() - 1;
}

int LinearProgram::add_column(double cost, double most, std::span<const Entry> rows) {
  solver_->columns.add(0, most, rows);
  solver_->columns.costs.push_back(cost);
  const int number = solver_->model.numberColumns() + solver_->columns.size() - 1;
  if (number == 0) solver_->hand_over();
  return number;
}

void LinearProgram::set_least(int column, double least) {
  solver_->hand_over();
  solver_->model.setColumnLower(column, least);
}

std::optional<LinearProgram::Solution> LinearProgram::solve(int most_pivots) {
  solver_->hand_over();
  ClpSimplex& model = solver_->model;
  model.setMaximumIterations(most_pivots);
  model.primal();
  if (!model.isProvenOptimal()) return std::nullopt;
  const double* values = model.primalColumnSolution();
  const double* duals = model.dualRowSolution();
  return Solution{{values, values + model.numberColumns()},
                  {duals, duals + model.numberRows()},
                  1.0 * model.numberIterations() * model.numberRows()};
}

std::optional<std::vector<double>> LinearProgram::solve_whole(double cutoff, int most_nodes,
                                                              int most_pivots) {
  solver_->hand_over();
  OsiClpSolverInterface relaxation(&solver_->model, false);
  relaxation.messageHandler()->setLogLevel(0);
  for (int column = 0; column < relaxation.getNumCols(); ++column) relaxation.setInteger(column);
  CbcModel search(relaxation);
  search.setLogLevel(0);
  search.setCutoff(cutoff);
  search.setMaximumNodes(most_nodes);
  search.setMaximumNumberIterations(most_pivots);
  search.setNumberStrong(0);
  search.setNumberBeforeTrust(0);
  CbcHeuristicDiveCoefficient diving(search);
  search.addHeuristic(&diving);
  search.branchAndBound();
  const double* best = search.bestSolution();
  if (best == nullptr) return std::nullopt;
  return std::vector<double>(best, best + search.getNumCols());
}

}  // namespace podemu
