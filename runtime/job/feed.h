#pragma once

#include <functional>
#include <vector>

#include "chip/sparse/id_counts.h"
#include "ici/topology.h"

namespace podemu {

// Data that passes between the host and the chips. Several threads call `batch` at once.
struct Feed {
  // The last parameters of the step, which `start` does not give. The same arguments must give the
  // same values, since a step may be done again.
  std::function<std::vector<Tensor>(int64_t step, ChipId chip)> batch;
  // For `predict`. Without it, that counts every batch, or lets the first stand for all if there
  // are too many.
  std::function<IdDistribution(const EmbeddingSpec& spec, int table)> distribution;

  // Takes the place of what `start` gave.
  std::function<Tensor(int result, ChipId chip)> first_state;
  // As the job ends, it may get the results of the last step.
  std::function<void(const std::function<Tensor(int result, ChipId chip)>& get)> last_results;
};

}  // namespace podemu
