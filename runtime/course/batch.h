#pragma once

#include <vector>

#include "runtime/compile/executable.h"
#include "runtime/job/workload.h"

namespace podemu {

// What a workload's feed has for one step.
struct FedBatch {
  std::vector<std::vector<Tensor>> inputs;  // By chip.
  std::vector<IdCounts> counts;             // By lookup.
};

// These throw BadInput. `step` is the workload's, compiled.
FedBatch make_batch(const Workload& workload, const Executable& step, const Hardware& hardware,
                    int64_t number);
// For a step whose ids are not known.
std::vector<IdCounts> typical_counts(const Workload& workload, const Executable& step,
                                     const Hardware& hardware);

}  // namespace podemu
