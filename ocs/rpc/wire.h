#pragma once

#include "controller.pb.h"
#include "ocs/fault_book.h"
#include "ocs/job_status.h"

// Between the controller's own types and its messages. Only this folder includes it.

namespace podemu {

v1::JobProgress to_wire(const JobProgress& progress);
v1::FaultStatus to_wire(const FaultStatus& fault);
v1::JobStatus to_wire(const JobStatus& job);
v1::Order to_wire(const Order& order);
v1::FaultChange to_wire(const FaultChange& change);

JobProgress from_wire(const v1::JobProgress& progress);
FaultStatus from_wire(const v1::FaultStatus& fault);
JobStatus from_wire(const v1::JobStatus& job);
Order from_wire(const v1::Order& order);
FaultChange from_wire(const v1::FaultChange& change);

}  // namespace podemu
