#pragma once

#include <algorithm>
#include <cstdint>

#include "chip/sparse/table_layout.h"

// The SIMD loops over rows of any width. Each element is rounded after every product and sum, in
// the order given, so all instruction sets give the same bits.

namespace podemu {

struct Term {
  const float* row;
  float scale;
};

struct OptimizerStep {
  OptimizerKind kind;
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
  void (*add)(Term term, int64_t width, float* sum);
  // Applies the sum of the terms, as a gradient.
  void (*optimize)(const OptimizerStep& step, const Term* terms, int64_t count, int64_t width,
                   float* record);
  void (*randomize)(uint32_t seed, int64_t first_column, int64_t width, float deviation,
                    float* row);
};

// For the instruction set in use.
RowLoops row_loops();

// What a row holds until it is updated. It depends on the seed, the table's number, the id and the
// column, and so not on the sharding.
void write_first_values(const RowLoops& loops, const TableLayout& layout, RowKey key, float* row);

// The CPU follows a longer row by itself.
inline void prefetch_row(const float* row, int64_t floats) {
  constexpr int64_t kLineFloats = 16;
  constexpr int64_t kMostFloats = 512;
  for (int64_t at = 0; at < std::min(floats, kMostFloats); at += kLineFloats)
    __builtin_prefetch(row + at);
}

// So many rows ahead keep the CPU's queue of cache misses full.
constexpr int64_t rows_ahead(int64_t floats) { return std::clamp<int64_t>(512 / floats, 2, 32); }

}  // namespace podemu
