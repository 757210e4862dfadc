#pragma once

#include "runtime/job/workload.h"
#include "runtime/workloads/adam.h"
#include "runtime/workloads/transformer_config.h"

namespace podemu {

// Trains the transformer with Adam, on generated sequences.
//
// Its state is the number of steps done, then for each of transformer_weights the chip's shard and
// Adam's two moments. A step gives the loss, the chip's tokens, and then the new state.
Workload transformer_workload(const Topology& topology, const TransformerConfig& wanted,
                              uint64_t seed);

}  // namespace podemu
