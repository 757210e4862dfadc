#pragma once

#include <filesystem>

#include "ocs/control/ledger.h"
#include "runtime/job/job.h"

// One checker for each promise. They throw JobFailure.

namespace podemu::test {

void check_no_chip_is_used_twice(const Ledger& ledger);
// And that the mirrors give each placed job its own links, and nothing else.
void check_no_port_is_used_twice(const Ledger& ledger);

// Against a run without faults, rewired at the same steps.
void check_values(const Job& job, const Report& report, const std::filesystem::path& folder);
// `predict` with the run's history, alone on a pod, gives the run's report.
void check_replay(const Job& job, Report report);

}  // namespace podemu::test
