#pragma once

#include "runtime/job/job.h"

namespace podemu {

// Throws BadInput unless `processes_here` of the job's `processes`, with their chips, fit the
// memory that this host has free. The kernel would let them start, and kill them later.
void require_host_memory(const Job& job, int processes_here, int processes);

}  // namespace podemu
