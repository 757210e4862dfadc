#include "ocs/control/status.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "ocs/control/floor.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

std::string state_of(const JobRecord& job) {
  if (job.has_ended()) return job.facts.outcome();
  if (job.facts.is_stopping()) return "stopping";
  if (!job.is_placed()) return job.facts.is_recovering() ? "waiting" : "queued";
  if (!job.is_attached()) return "starting";
  return job.facts.holds_at() != 0 ? "held" : "running";
}

bool is_rerouted(const JobRecord& job) {
  return job.is_placed() && std::ranges::any_of(job.journal.afflictions(), &Fault::kills_links);
}

v1::FaultStatus status_of(const PodFault& record, const JobRecord* job, const Entry* entry) {
  v1::FaultStatus status;
  status.set_id(record.id);
  status.set_state(std::string(name(record.state)));
  status.set_is_known(record.is_known);
  if (record.fault) status.set_part(to_string(*record.fault));
  status.set_target(entry != nullptr ? entry->target : status.part());
  if (entry == nullptr) return status;
  status.set_job(job->name());
  status.set_onset(to_string(entry->onset));
  if (entry->repair) status.set_repair(to_string(*entry->repair));
  return status;
}

}  // namespace

v1::FaultStatus fault_status(const Ledger& ledger, int fault) {
  const PodFault& record = ledger.faults().at(fault - 1);
  if (record.job == 0) return status_of(record, nullptr, nullptr);
  const JobRecord& job = ledger.job(record.job);
  const auto& ids = job.facts.fault_ids();
  return status_of(record, &job,
                   &job.journal.entries()[std::ranges::find(ids, fault) - ids.begin()]);
}

v1::JobStatus job_status(const Ledger& ledger, const JobRecord& job, bool in_full) {
  const v1::Enrolment& enrolment = job.facts.enrolment();
  v1::JobStatus status;
  status.set_id(job.id());
  status.set_name(job.name());
  status.set_workload(enrolment.workload());
  status.set_slice(job.journal.topology().name());
  status.set_chips(job.journal.topology().chips());
  status.set_processes(enrolment.processes());
  if (enrolment.has_steps()) status.set_steps(enrolment.steps());
  status.set_priority(job.priority());
  status.set_state(state_of(job));
  *status.mutable_progress() = job.facts.position().progress();
  status.set_epoch(job.facts.position().epoch());
  for (const Entry& entry : job.journal.entries()) {
    if (entry.is_fault())
      *status.add_faults() = status_of(ledger.faults()[job.fault_id(entry) - 1], &job, &entry);
  }
  const std::vector<int>& cubes = job.slice.site.cubes;
  if (std::ranges::count(cubes, Site::kVacant) < std::ssize(cubes))
    status.mutable_cubes()->Add(cubes.begin(), cubes.end());
  if (job.standby.site.is_complete()) status.set_standby_cube(job.standby.site.cubes[0]);
  status.set_is_rerouted(is_rerouted(job));
  status.set_error(job.facts.end().error());
  status.set_folder(enrolment.folder());
  if (job.facts.holds_at() != 0)
    status.set_held_at(to_string(job.journal.entry(job.facts.holds_at()).onset));
  if (!in_full) return status;

  status.set_report(job.facts.end().report());
  *status.mutable_spec() = enrolment.spec();
  std::vector<Setting> history = job.journal.history();
  const std::string& time = job.facts.position().time();
  if (!time.empty()) history.push_back({"event", "stop@t=" + time});
  *status.mutable_history() =
      status.report().empty() ? to_wire(history) : job.facts.end().history();
  return status;
}

v1::PodStatus pod_status(const Ledger& ledger) {
  v1::PodStatus status;
  const Floor floor(ledger);
  for (int number = 0; number < ledger.cubes(); ++number) {
    v1::CubeStatus& cube = *status.add_cubes();
    cube.set_sick_chips(std::popcount(floor.sick(number)));
    for (const Floor::Tenant& tenant : floor.tenants(number)) {
      if (tenant.kind == Floor::Tenant::Kind::Promise) continue;
      cube.set_used_chips(cube.used_chips() + std::popcount(tenant.chips));
      cube.add_jobs(ledger.job(tenant.job).name());
    }
  }
  const std::vector<Fault> faults = ledger.active_faults();
  for (int number = 0; number < kSwitches; ++number) {
    const Switch optical{number / kSwitchesPerAxis, number % kSwitchesPerAxis};
    v1::SwitchStatus& shown = *status.add_switches();
    shown.set_name(to_string(optical));
    shown.set_is_up(std::ranges::none_of(faults, [&](const Fault& fault) {
      return fault.kind == Fault::Kind::Switch && fault.part.optical == optical;
    }));
    for (int port = 0; port < SwitchPort::kOnASwitch; ++port) {
      const std::optional<SwitchPort> other = ledger.board().joined_to({optical, port});
      if (!other || other->number < port) continue;
      shown.add_cross_connects(port);
      shown.add_cross_connects(other->number);
    }
  }
  for (const PodFault& record : ledger.faults()) {
    if (!record.is_over()) *status.add_faults() = fault_status(ledger, record.id);
  }
  for (const Part& part : ledger.drained()) status.add_drained(to_string(part));
  if (const auto warning = rerouting_warning(ledger)) status.add_warnings(*warning);

  return status;
}

std::optional<std::string> rerouting_warning(const Ledger& ledger) {
  constexpr int kMostPercent = 2;
  int placed = 0;
  int rerouted = 0;
  for (const int id : ledger.live_jobs()) {
    placed += ledger.job(id).is_placed() ? 1 : 0;
    rerouted += is_rerouted(ledger.job(id)) ? 1 : 0;
  }
  if (100 * rerouted <= kMostPercent * placed) return std::nullopt;
  return fmt::format(
      "{} of {} rerouted, which is over {}%; each pays on every step until its links are repaired",
      rerouted, counted(placed, "running job"), kMostPercent);
}

}  // namespace podemu
