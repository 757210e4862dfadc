#pragma once

#include <set>

#include "ocs/control/ledger.h"

namespace podemu {

// Gives chips to the jobs that lack some: by priority, then those that were running, then in the
// order of arrival. It moves and preempts others to make room, and hands out standbys last.
//
// A job that fits may pass one that does not. Once that has happened a few times, chips are kept
// for the one that waits. Submitted jobs run at most `most_processes` together.
void schedule(Ledger& ledger, int most_processes);

// Takes these of its cubes from a running job, which then waits for others. With `only_if_spare`
// it keeps them unless others are free. Says whether it gave them up.
bool vacate(Ledger& ledger, int id, const v1::JobUpdate::Vacate& request);

// Tells a job to take a checkpoint and leave its chips, unless it has been told.
void displace(Ledger& ledger, int id, Entry::Kind kind, const std::string& reason);

}  // namespace podemu
