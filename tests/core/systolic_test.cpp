#include <deque>

#include "chip/mxu/mxu_kernel.h"
#include "support.h"

namespace podemu::test {
namespace {

// A weight-stationary array, cycle by cycle. Activations move right and sums move down, one cell a
// cycle, so both enter skewed. A row of weights is loaded each cycle, into a second register that
// the first activation of the next tile swaps in.
class Array {
 public:
  struct Issue {
    int64_t row = -1;         // Of the left operand, or none.
    int64_t tile = 0;         // That it is for.
    int64_t weight_row = -1;  // To load, or none.
    int64_t weight_tile = 0;
  };

  Array(int64_t size, const Numbers& left, const std::vector<Numbers>& tiles)
      : size_(size),
        left_(left),
        tiles_(tiles),
        cells_(size * size),
        issued_(2 * size),
        results_(tiles.size(), Numbers(left.size())) {}

  void tick(Issue issue) {
    issued_.push_front(issue);
    issued_.pop_back();
    // Backwards, so that each cell sees what its neighbours held in the cycle before.
    for (int64_t r = size_ - 1; r >= 0; --r) {
      for (int64_t c = size_ - 1; c >= 0; --c) {
        Cell& cell = cells_[r * size_ + c];
        cell.input = c > 0 ? cells_[r * size_ + c - 1].input : entering(r);
        if (cell.input.row == 0) cell.weight = cell.next_weight;
        if (issued_[c].weight_row == r)
          cell.next_weight = tiles_[issued_[c].weight_tile][r * size_ + c];
        if (cell.input.row < 0) continue;
        cell.sum = (r > 0 ? cells_[(r - 1) * size_ + c].sum : 0) + cell.input.value * cell.weight;
        if (r + 1 < size_) continue;
        results_[cell.input.tile][cell.input.row * size_ + c] = cell.sum;
        ++finished_;
      }
    }
  }

  int64_t finished_rows() const { return finished_ / size_; }
  const std::vector<Numbers>& results() const { return results_; }

 private:
  struct Activation {
    int64_t row = -1;
    int64_t tile = 0;
    double value = 0;
  };

  struct Cell {
    Activation input;
    double weight = 0;
    double next_weight = 0;
    double sum = 0;
  };

  Activation entering(int64_t r) const {
    const Issue& issue = issued_[r];
    return {issue.row, issue.tile, issue.row < 0 ? 0 : left_[issue.row * size_ + r]};
  }

  int64_t size_;
  const Numbers& left_;
  const std::vector<Numbers>& tiles_;
  std::vector<Cell> cells_;
  std::deque<Issue> issued_;  // The newest first.
  std::vector<Numbers> results_;
  int64_t finished_ = 0;
};

// Issues each thing as early as is safe, checks the products, and returns the cycles taken.
int64_t simulate(int64_t size, int64_t rows, int64_t tiles, bool preloads) {
  Dice dice(size + rows + tiles);
  const Numbers left = dice.whole_numbers(rows * size, -9, 9);
  std::vector<Numbers> weights(tiles);
  for (Numbers& tile : weights) tile = dice.whole_numbers(size * size, -9, 9);

  Array array(size, left, weights);
  int64_t cycles = 0;
  for (int64_t loaded = 0, streamed = 0; array.finished_rows() < rows * tiles; ++cycles) {
    Array::Issue issue;
    if (streamed / rows < loaded / size) issue = {streamed % rows, streamed / rows};
    if (issue.row >= 0) ++streamed;
    const int64_t tile = loaded / size;
    const bool has_room =
        preloads ? streamed > (tile - 1) * rows : array.finished_rows() == tile * rows;
    if (tile < tiles && has_room) {
      issue.weight_tile = tile;
      issue.weight_row = loaded++ % size;
    }
    array.tick(issue);
  }

  std::vector<Numbers> expected(tiles, Numbers(rows * size));
  for (int64_t tile = 0; tile < tiles; ++tile) {
    for (int64_t i = 0; i < rows * size; ++i) {
      for (int64_t j = 0; j < size; ++j)
        expected[tile][i] += left[i / size * size + j] * weights[tile][j * size + i % size];
    }
  }
  CHECK(array.results() == expected);
  return cycles;
}

SystolicArray textbook_array(int64_t size, bool preloads) {
  return {size, {size}, {2 * size - 2}, preloads};
}

int64_t product_cycles(const Hardware& hardware, int64_t m, int64_t k, int64_t n) {
  const MxuKernel kernel(
      {1, m, k, n, {DType::BF16, Layout::dense({m, k})}, {DType::BF16, Layout::dense({n, k})}});
  return kernel.work(hardware).mxu.count;
}

}  // namespace

TEST_CASE("a cycle-by-cycle array confirms the MXU's cycle formula") {
  for (const bool preloads : {false, true}) {
    for (const int64_t size : {2, 4, 7}) {
      for (const int64_t rows : {1, 3, 7, 20}) {
        for (const int64_t tiles : {1, 2, 5}) {
          CHECK(simulate(size, rows, tiles, preloads) ==
                systolic_cycles(textbook_array(size, preloads), rows, tiles).count);
        }
      }
    }
  }
}

TEST_CASE("one MXU without preloading takes the cycles that SCALE-Sim counts") {
  Hardware one{.cores = 1, .mxus_per_core = 1, .mxu = textbook_array(128, false)};
  // SCALE-Sim gives the number of the last cycle, counted from 0.
  const auto scale_sim = [](int64_t m, int64_t k, int64_t n) {
    return ceil_div(k, 128) * ceil_div(n, 128) * (m + 382) - 1;
  };
  for (const Dims& mkn :
       std::vector<Dims>{{128, 128, 128}, {256, 300, 100}, {1000, 129, 513}, {2048, 2048, 2048}}) {
    CHECK(product_cycles(one, mkn[0], mkn[1], mkn[2]) - 1 == scale_sim(mkn[0], mkn[1], mkn[2]));
  }
  CHECK(simulate(128, 40, 2, false) - 1 == scale_sim(40, 256, 128));
}

TEST_CASE("a product pays for its padding, and never beats the peak") {
  const Hardware v4;
  CHECK(v4.peak_flops() == doctest::Approx(275e12).epsilon(0.001));
  CHECK(product_cycles(v4, 4096, 129, 4096) == product_cycles(v4, 4096, 256, 4096));
  const int64_t at_peak = int64_t{4096} * 4096 * 4096 / 128 / 128 / 8;
  CHECK(product_cycles(v4, 4096, 4096, 4096) > at_peak);
  CHECK(product_cycles(v4, 4096, 4096, 4096) < at_peak + 200);
}

}  // namespace podemu::test
