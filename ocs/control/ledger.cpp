#include "ocs/control/ledger.h"

#include <fmt/ranges.h>

#include <chrono>

#include "base/errors.h"
#include "base/text.h"
#include "ici/slice.h"

namespace podemu {

JobRecord::JobRecord(v1::JobFacts facts, Topology topology)
    : facts(std::move(facts)), journal(std::move(topology)), room(journal.topology()) {
  slice.site.cubes.assign(room.cubes, Site::kVacant);
}

Footprint JobRecord::standby_footprint(const Site& site) const {
  static const auto cube = std::make_shared<const Topology>(parse_slice("4x4x4"));
  return {room.shares_a_cube() ? journal.footprint().shared_topology() : cube, site};
}

const JobRecord& Ledger::job(int id) const {
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) throw BadInput("this controller has no job {}", id);
  return found->second;
}

JobRecord& Ledger::touch_job(int id) { return jobs_.at(job(id).id()); }

JobRecord& Ledger::amend_job(int id) {
  changes_.jobs.insert(job(id).id());
  return jobs_.at(id);
}

JobRecord& Ledger::add_job(JobRecord job) {
  const int id = job.id();
  if (!job.has_ended()) live_.insert(id);
  jobs_.emplace(id, std::move(job));
  return amend_job(id);
}

const JobRecord& Ledger::job_called(const std::string& name) const {
  constexpr size_t kListed = 8;
  std::vector<std::string> names;
  for (const int id : live_) {
    if (job(id).name() == name || (name.empty() && live_.size() == 1)) return job(id);
    if (names.size() <= kListed) names.push_back(names.size() < kListed ? job(id).name() : "...");
  }
  const auto ended = std::find_if(jobs_.rbegin(), jobs_.rend(),
                                  [&](const auto& it) { return it.second.name() == name; });
  if (ended != jobs_.rend()) return ended->second;
  if (!name.empty()) {
    throw BadInput(
        "no job is called '{}'; {}{}", excerpt(name),
        names.empty() ? "the pod is idle" : "these are running: ", fmt::join(names, ", "));
  }
  if (names.empty())
    throw BadInput("the pod has no job; submit one, or name a part of the pod, like pod/cube:41");
  throw BadInput("several jobs are running ({}); choose one with --job NAME",
                 fmt::join(names, ", "));
}

void Ledger::release(Holding& holding) {
  board_.reconnect(std::exchange(holding.connects, {}), {});
  holding.site = {};
}

void Ledger::end_job(int id, const std::string& outcome) {
  JobRecord& job = amend_job(id);
  job.facts.set_outcome(outcome);
  job.facts.set_lead(0);
  release(job.slice);
  release(job.standby);
  live_.erase(id);
  for (const int fault : job.facts.fault_ids()) {
    if (fault != 0 && faults_[fault - 1].state == FaultState::Scheduled)
      amend_fault(fault).state = FaultState::Cancelled;
  }
  const std::string& error = job.facts.end().error();
  record("end", error.empty() ? outcome : outcome + ": " + error, id);
}

void Ledger::order(int job, Entry entry, int fault_id) {
  JobRecord& record = amend_job(job);
  record.journal.add(std::move(entry));
  record.facts.add_fault_ids(fault_id);
}

PodFault& Ledger::amend_fault(int id) {
  changes_.faults.insert(id);
  return faults_.at(id - 1);
}

int Ledger::add_fault(PodFault fault) {
  fault.id = static_cast<int>(faults_.size()) + 1;
  faults_.push_back(fault);
  return amend_fault(fault.id).id;
}

std::vector<Fault> Ledger::active_faults() const {
  std::vector<Fault> active;
  for (const PodFault& record : faults_) {
    if (const Fault* fault = record.if_active()) active.push_back(*fault);
  }
  return active;
}

std::vector<Part>& Ledger::amend_drained() {
  changes_.pod = true;
  return drained_;
}

void Ledger::record(v1::Event event) {
  using namespace std::chrono;
  if (event.id() == 0) {
    event.set_id(last_event() + 1);
    event.set_unix_milliseconds(
        duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count());
  }
  events_.push_back(std::move(event));
  if (events_.size() > kEventsKept) events_.pop_front();
  changes_.events = std::min(changes_.events + 1, events_.size());
}

void Ledger::record(const std::string& kind, const std::string& text, int job) {
  v1::Event event;
  event.set_kind(kind);
  event.set_text(text);
  if (job != 0) event.set_job(this->job(job).name());
  record(std::move(event));
}

void Ledger::close_changes() {
  for (const int id : std::exchange(changes_, {}).jobs) {
    JobRecord& job = jobs_.at(id);
    ++job.revision;
    job.entry_revisions.resize(job.journal.entries().size());
    for (const int entry : job.journal.take_amended())
      job.entry_revisions[entry - 1] = job.revision;
  }
}

}  // namespace podemu
