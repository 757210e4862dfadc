#pragma once

#include "runtime/job/workload.h"

namespace podemu {

struct MatmulConfig {
  int64_t m = 1024;
  int64_t k = 1024;
  int64_t n = 1024;
  DType type = DType::BF16;  // Of the operands. The result is f32.
};

// Every chip multiplies two matrices of its own in each step.
Workload matmul_workload(const Topology& topology, const MatmulConfig& config, uint64_t seed);

}  // namespace podemu
