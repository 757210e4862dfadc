#pragma once

#include <string>

#include "ocs/control/ledger.h"

// A job's life at the controller. These throw BadInput before they change anything.

namespace podemu {

// Returns the job's id.
int enrol(Ledger& ledger, const v1::Enrolment& enrolment, bool is_submitted);
void cancel(Ledger& ledger, int id);
// Returns the id of its entry.
int order_rewire(Ledger& ledger, const v1::RewireRequest& request);

// Hears from a job's lead or launcher.
void hear(Ledger& ledger, const v1::JobUpdate& update);
v1::JobNews news_for(const JobRecord& job, int64_t revision_seen);

void fail_job(Ledger& ledger, int job, const std::string& error);

}  // namespace podemu
