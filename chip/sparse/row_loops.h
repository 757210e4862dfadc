#pragma once

#include <cstdint>

#include "chip/sparse/table_layout.h"

// The SIMD loops over rows of any width. Each element is rounded after every product and sum, in
// the order given, so all instruction sets give the same bits.

namespace podemu {

struct Term {
  const float* row;
  float scale;
};

struct Target {
  float* row;
  int64_t width;
};

// Of Adagrad or Adam.
struct OptimizerStep {
  bool is_adam;
  float rate;
  float first_decay;
  float second_decay;
  float first_gain;  // 1 - decay, which a float could not take exactly.
  float second_gain;
  float epsilon;
};

struct RowLoops {
  // Row i of `sums` gets the terms from starts[i] - starts[0] up to the next start.
  void (*sum)(const Term* terms, const int32_t* starts, int64_t rows, int64_t width, float* sums,
              int64_t pitch);
  // Adds each term, times `factor`, to its target.
  void (*add)(const Term* terms, const Target* targets, int64_t count, float factor);
  // Record i's gradient is the sum of the terms from starts[i] up to the next start.
  void (*optimize)(const OptimizerStep& step, const Term* terms, const int32_t* starts,
                   const Target* records, int64_t count);
  void (*randomize)(uint32_t seed, int64_t first_column, int64_t width, float deviation,
                    float* row);
};

// For the instruction set in use.
RowLoops row_loops();

// What a row holds until it is updated. It depends on the seed, the table's number, the id and the
// column, and so not on the sharding.
void write_first_values(const RowLoops& loops, const TableLayout& layout, RowKey key, float* row);

}  // namespace podemu
