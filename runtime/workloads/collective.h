#pragma once

#include <optional>

#include "ici/collectives/collective.h"
#include "runtime/job/workload.h"

namespace podemu {

// One collective in each step. `size` is the larger of one chip's input and output; it is rounded
// down to whole elements, and to equal blocks where the chips need them.
//
// Without `groups` it spans the slice, and a permute sends to the next chip along x (or y, or z, if
// the slice has no x). With them, a permute sends to the next rank.
Workload collective_workload(const Topology& topology, CollectiveKind kind, Bytes size, DType type,
                             uint64_t seed, const std::optional<Groups>& groups = {});

// An all-to-all with a size for each pair, in bytes.
Workload traffic_workload(const Topology& topology, std::vector<Shipment> traffic, DType type,
                          uint64_t seed);

}  // namespace podemu
