#pragma once

#include <string>
#include <vector>

#include "ocs/control/ledger.h"

// Operators' commands about faults and parts. Each throws BadInput before it changes anything.

namespace podemu {

// These return the ids of the faults.
int order_fault(Ledger& ledger, const v1::FaultRequest& request);
int order_heal(Ledger& ledger, const v1::FaultRequest& request);
std::vector<int> heal_all(Ledger& ledger, const std::string& job);
std::vector<int> repair(Ledger& ledger, const Part& part);

void drain(Ledger& ledger, const Part& part);
// Says what preflight found, if it keeps the part out. That much does change the ledger.
std::optional<std::string> return_to_service(Ledger& ledger, const Part& part);

// Throws BadInput if a job's entry names something that this pod cannot do.
void require_possible(const Ledger& ledger, const Entry& entry);
// Takes over what a job says of a fault: that it fired, was found or has healed.
void note_fault(Ledger& ledger, int job, const Entry& entry);
// Tells each job of the faults that have struck its parts, from wherever they came.
void spread_faults(Ledger& ledger);

}  // namespace podemu
