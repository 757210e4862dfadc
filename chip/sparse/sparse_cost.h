#pragma once

#include "chip/memory.h"
#include "chip/sparse/id_counts.h"

namespace podemu {

struct SparseTime : OpTime {
  int64_t passes = 1;  // That Spmem makes it take.
};

// How long the slowest chip takes for a stage, on the unit that the spec names. An exchange over
// the ICI is the link model's to price.
SparseTime sparse_time(const Hardware& hardware, const TableLayout& layout, SparseStage stage,
                       const IdCounts& counts);

}  // namespace podemu
