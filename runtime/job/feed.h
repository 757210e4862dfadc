#pragma once

#include <functional>
#include <vector>

#include "chip/sparse/id_counts.h"
#include "ici/topology.h"

namespace podemu {

// Data that the host gives the chips before each step. Several threads call this at once.
struct Feed {
  // The last parameters of the step, which `start` does not give. The same arguments must give the
  // same values, since a step may be done again.
  std::function<std::vector<Tensor>(int64_t step, ChipId chip)> batch;
  // For `predict`. Without it, that counts every batch, or lets the first stand for all if there
  // are too many.
  std::function<IdDistribution(const EmbeddingSpec& spec, int table)> distribution;
};

}  // namespace podemu
