#include "runtime/job/enrolment.h"

#include "base/errors.h"
#include "base/text.h"
#include "ocs/control/controller.h"
#include "ocs/rpc/job_channel.h"
#include "ocs/rpc/wire.h"

namespace podemu {

v1::Enrolment enrolment_of(const Job& job, const RunOptions& options, int processes) {
  const Topology& topology = job.topology();
  if (processes < 1 || processes > topology.chips()) {
    throw BadInput(
        "slice {} has {}, so it takes from 1 to {} processes, not {}; change --slice or their "
        "number",
        topology.name(), counted(topology.chips(), "chip"), topology.chips(), processes);
  }
  require_job_name(options.name);
  v1::Enrolment enrolment;
  enrolment.set_name(options.name);
  enrolment.set_workload(job.workload().name);
  enrolment.set_processes(processes);
  if (const std::optional<int64_t> steps = job.options().steps) enrolment.set_steps(*steps);
  enrolment.set_priority(options.priority);
  enrolment.set_recovery(std::string(name(job.options().recovery)));
  enrolment.set_hang_timeout_milliseconds(options.hang_timeout.count());
  *enrolment.mutable_spec() = to_wire(options.spec);
  *enrolment.mutable_topology() = to_wire(topology);
  for (const Entry& entry : job.journal().entries()) *enrolment.add_entries() = to_wire(entry);
  return enrolment;
}

PrivatePod::PrivatePod(const Job& job)
    : controller_(std::make_unique<Controller>(Controller::Options{job.options().pod})) {
  const int id = controller_->enrol(enrolment_of(job, {.name = "job"}, 1)).job();
  link_ = std::make_unique<JobLink>(direct_channel(
      [this](const v1::JobUpdate& update) { return controller_->update(update); }, id));
}

PrivatePod::~PrivatePod() = default;

void PrivatePod::release() { controller_->release({}); }

}  // namespace podemu
