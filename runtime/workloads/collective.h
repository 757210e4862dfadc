#pragma once

#include "ici/collectives/schedule.h"
#include "runtime/job/workload.h"

namespace podemu {

// One collective over the whole slice in each step. `size` is the larger of one chip's input and
// output; it is rounded down to whole elements, and to equal blocks where the chips need them. A
// permute sends to the next chip along x (or y, or z, if the slice has no x), round the ring.
Workload collective_workload(const Topology& topology, CollectiveKind kind, Bytes size, DType type,
                             uint64_t seed);

}  // namespace podemu
