#pragma once

#include <functional>
#include <vector>

#include "chip/sparse/id_counts.h"
#include "ici/topology.h"

namespace podemu {

// Data that the host gives the chips before each step. Only the lead process calls this, but from
// several threads at once.
struct Feed {
  // The last parameters of the step, which `start` does not give. The same arguments must give the
  // same values, since a step may be done again.
  std::function<std::vector<Tensor>(int64_t step, ChipId chip)> batch;
  // For `predict`. Without it, the ids of the first batch stand for all.
  std::function<IdDistribution(const EmbeddingSpec& spec, int table)> distribution;
};

}  // namespace podemu
