#pragma once

#include "runtime/job/workload.h"
#include "runtime/workloads/dlrm/dlrm_config.h"

namespace podemu {

// Trains a recommender. The chips share the samples and the tables, and each has all of the MLPs.
//
// Its state is the number of steps done, the MLPs' weights in one array, Adam's two moments, and
// the tables. It is fed ids, offsets, dense features and labels. A step's first result is the loss.
Workload dlrm_workload(const Topology& topology, const DlrmConfig& wanted, uint64_t seed);

}  // namespace podemu
