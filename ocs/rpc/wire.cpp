#include "ocs/rpc/wire.h"

#include "base/errors.h"

namespace podemu {

v1::JobProgress to_wire(const JobProgress& progress) {
  v1::JobProgress wire;
  wire.set_steps_done(progress.steps_done);
  wire.set_emulated_seconds(progress.emulated_seconds);
  wire.set_step_seconds(progress.step_seconds);
  if (progress.loss) wire.set_loss(*progress.loss);
  return wire;
}

JobProgress from_wire(const v1::JobProgress& progress) {
  return {progress.steps_done(), progress.emulated_seconds(), progress.step_seconds(),
          progress.has_loss() ? std::optional(progress.loss()) : std::nullopt};
}

v1::FaultStatus to_wire(const FaultStatus& fault) {
  v1::FaultStatus wire;
  wire.set_id(fault.id);
  wire.set_target(fault.target);
  wire.set_state(fault.state);
  wire.set_onset(fault.onset);
  wire.set_repair(fault.repair);
  return wire;
}

FaultStatus from_wire(const v1::FaultStatus& fault) {
  return {fault.id(), fault.target(), fault.state(), fault.onset(), fault.repair()};
}

v1::JobStatus to_wire(const JobStatus& job) {
  v1::JobStatus wire;
  wire.set_name(job.name);
  wire.set_workload(job.workload);
  wire.set_slice(job.slice);
  wire.set_chips(job.chips);
  wire.set_processes(job.processes);
  if (job.steps) wire.set_steps(*job.steps);
  wire.set_state(job.state);
  *wire.mutable_progress() = to_wire(job.progress);
  wire.set_epoch(job.epoch);
  for (const FaultStatus& fault : job.faults) *wire.add_faults() = to_wire(fault);
  return wire;
}

JobStatus from_wire(const v1::JobStatus& job) {
  JobStatus status{job.name(),      job.workload(),
                   job.slice(),     job.chips(),
                   job.processes(), job.has_steps() ? std::optional(job.steps()) : std::nullopt,
                   job.state(),     from_wire(job.progress()),
                   job.epoch()};
  for (const v1::FaultStatus& fault : job.faults()) status.faults.push_back(from_wire(fault));
  return status;
}

v1::Order to_wire(const Order& order) {
  v1::Order wire;
  wire.set_kind(static_cast<v1::Order::Kind>(order.kind));
  wire.set_fault(order.fault);
  return wire;
}

Order from_wire(const v1::Order& order) {
  return {static_cast<Order::Kind>(order.kind()), order.fault()};
}

v1::FaultChange to_wire(const FaultChange& change) {
  v1::FaultChange wire;
  wire.set_id(change.id);
  wire.set_state(static_cast<v1::FaultChange::State>(change.state));
  wire.set_trigger(to_string(change.trigger));
  return wire;
}

FaultChange from_wire(const v1::FaultChange& change) {
  if (!v1::FaultChange::State_IsValid(change.state())) {
    throw BadInput("{} is not the state of a fault", static_cast<int>(change.state()));
  }
  return {change.id(), static_cast<FaultState>(change.state()),
          parse_trigger(change.trigger()).trigger};
}

}  // namespace podemu
