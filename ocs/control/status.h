#pragma once

#include "ocs/control/ledger.h"

// What operators are shown of a ledger.

namespace podemu {

v1::FaultStatus fault_status(const Ledger& ledger, int fault);
v1::JobStatus job_status(const Ledger& ledger, const JobRecord& job, bool in_full = false);
v1::PodStatus pod_status(const Ledger& ledger);

// The real fleet keeps the share of rerouted jobs under 2%.
std::optional<std::string> rerouting_warning(const Ledger& ledger);

}  // namespace podemu
