#include "ocs/control/controller.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "ocs/control/fault_desk.h"
#include "ocs/control/job_desk.h"
#include "ocs/control/scheduler.h"
#include "ocs/control/status.h"
#include "ocs/control/store.h"

namespace podemu {
namespace {

// Whether the job has yet to take in something of this entry that is due at once.
bool is_awaited(const JobRecord& job, const Entry& entry) {
  const auto is_now = [](const Trigger& trigger) { return trigger.kind == Trigger::Kind::Now; };
  return job.is_attached() && !entry.is_over() &&
         (is_now(entry.repair.value_or(Trigger{})) ||
          (entry.state == FaultState::Scheduled && is_now(entry.onset) && job.is_placed()));
}

}  // namespace

Controller::Controller(Options options)
    : options_(std::move(options)),
      store_(options_.file.empty() ? nullptr : std::make_unique<Store>(options_.file)),
      ledger_(options_.pod.value_or(PodSpec{}).cubes) {
  if (std::optional<Ledger> stored = store_ ? store_->load() : std::nullopt) {
    if (options_.pod && options_.pod->cubes != stored->cubes()) {
      throw BadInput("{} holds a pod of {}, not {}; leave out --pod, or use another PODEMU_HOME",
                     options_.file.string(), counted(stored->cubes(), "cube"), options_.pod->cubes);
    }
    ledger_ = std::move(*stored);
    // Promises are not stored, so the scheduler makes them again.
    transact([&] { ledger_.record("start", "the controller is back"); });
    return;
  }
  transact([&] {
    ledger_.amend_drained();
    for (const std::string& fault : options_.pod.value_or(PodSpec{}).faults) {
      v1::FaultRequest request;
      request.set_fault(fault);
      order_fault(ledger_, request);
    }
  });
}

Controller::~Controller() = default;

Controller::Lock Controller::transact(const std::function<void()>& change) {
  Lock lock(mutex_);
  try {
    change();
    if (ledger_.changes().is_empty()) return lock;
    schedule(ledger_, options_.most_processes);
    spread_faults(ledger_);
    const std::optional<std::string> warning = rerouting_warning(ledger_);
    if (!std::exchange(has_warned_, warning.has_value()) && warning)
      ledger_.record("warning", *warning);
    if (store_) store_->save(ledger_);
  } catch (const std::exception&) {
    if (store_ && !ledger_.changes().is_empty())
      ledger_ = store_->load().value_or(Ledger(ledger_.cubes()));
    ledger_.close_changes();
    throw;
  }
  ledger_.close_changes();
  changed_.notify_all();
  return lock;
}

void Controller::read(const std::function<void(const Ledger&)>& look) const {
  const Lock lock(mutex_);
  look(ledger_);
}

v1::JobStatus Controller::status(const v1::StatusRequest& request) const {
  const Lock lock(mutex_);
  return job_status(ledger_, ledger_.job_called(request.job()), true);
}

v1::JobList Controller::list_jobs(const v1::ListJobsRequest& request) const {
  const Lock lock(mutex_);
  v1::JobList list;
  for (const auto& [id, job] : ledger_.jobs()) {
    if (request.with_ended() || !job.has_ended()) *list.add_jobs() = job_status(ledger_, job);
  }
  return list;
}

v1::PodStatus Controller::pod_status_now(bool is_brief) const {
  v1::PodStatus status = is_brief ? v1::PodStatus() : pod_status(ledger_);
  status.set_last_event(ledger_.last_event());
  status.set_is_standing(store_ != nullptr);
  return status;
}

v1::PodStatus Controller::describe_pod(const v1::PodRequest& request) const {
  const Lock lock(mutex_);
  return pod_status_now(request.is_brief());
}

std::vector<v1::Event> Controller::events(int64_t after, std::chrono::milliseconds patience) const {
  Lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return is_closed_ || ledger_.last_event() > after; });
  const std::deque<v1::Event>& events = ledger_.events();
  return {std::ranges::upper_bound(events, after, {}, &v1::Event::id), events.end()};
}

v1::JobStatus Controller::submit(const v1::Enrolment& enrolment) {
  int id = 0;
  const Lock lock = transact([&] {
    if (enrolment.processes() > options_.most_processes) {
      throw BadInput(
          "the job has {} processes, and this controller runs at most {}; set `processes`",
          enrolment.processes(), options_.most_processes);
    }
    id = podemu::enrol(ledger_, enrolment, true);
  });
  return job_status(ledger_, ledger_.job(id));
}

v1::JobStatus Controller::cancel(const v1::CancelRequest& request) {
  int id = 0;
  const Lock lock =
      transact([&] { podemu::cancel(ledger_, id = ledger_.job_called(request.job()).id()); });
  return job_status(ledger_, ledger_.job(id));
}

v1::JobStatus Controller::release(const v1::StatusRequest& request) {
  int id = 0;
  const Lock lock = transact([&] {
    const JobRecord& job = ledger_.job_called(request.job());
    if (job.facts.holds_at() == 0) throw BadInput("job {} is not held", job.name());
    ledger_.amend_job(id = job.id()).facts.set_holds_at(0);
  });
  return job_status(ledger_, ledger_.job(id));
}

v1::JobStatus Controller::rewire(const v1::RewireRequest& request) {
  int id = 0;
  int entry = 0;
  Lock lock = transact([&] {
    entry = order_rewire(ledger_, request);
    id = ledger_.job_called(request.job()).id();
  });
  changed_.wait_for(lock, options_.confirmation_wait, [&] {
    return !is_awaited(ledger_.job(id), ledger_.job(id).journal.entry(entry));
  });
  const JobRecord& job = ledger_.job(id);
  if (job.journal.entry(entry).state == FaultState::Cancelled)
    throw JobFailure("job {} cannot take that shape; `podctl events` says why", job.name());
  return job_status(ledger_, job);
}

v1::FaultList Controller::confirmed(const std::vector<int>& faults, Lock& lock) {
  changed_.wait_for(lock, options_.confirmation_wait, [&] {
    return std::ranges::none_of(ledger_.live_jobs(), [&](int id) {
      const JobRecord& job = ledger_.job(id);
      return std::ranges::any_of(job.journal.entries(), [&](const Entry& entry) {
        return is_awaited(job, entry) && std::ranges::binary_search(faults, job.fault_id(entry));
      });
    });
  });
  v1::FaultList list;
  for (const int id : faults) *list.add_faults() = fault_status(ledger_, id);
  return list;
}

v1::FaultStatus Controller::fail(const v1::FaultRequest& request) {
  int id = 0;
  Lock lock = transact([&] { id = order_fault(ledger_, request); });
  return confirmed({id}, lock).faults(0);
}

v1::FaultStatus Controller::heal(const v1::FaultRequest& request) {
  int id = 0;
  Lock lock = transact([&] { id = order_heal(ledger_, request); });
  return confirmed({id}, lock).faults(0);
}

v1::FaultList Controller::heal_all(const v1::HealAllRequest& request) {
  std::vector<int> ids;
  Lock lock = transact([&] { ids = podemu::heal_all(ledger_, request.job()); });
  return confirmed(ids, lock);
}

v1::FaultList Controller::repair(const v1::PartRequest& request) {
  std::vector<int> ids;
  Lock lock =
      transact([&] { ids = podemu::repair(ledger_, parse_part(request.part(), ledger_.cubes())); });
  return confirmed(ids, lock);
}

v1::PodStatus Controller::drain(const v1::PartRequest& request) {
  const Lock lock =
      transact([&] { podemu::drain(ledger_, parse_part(request.part(), ledger_.cubes())); });
  return pod_status_now();
}

v1::PodStatus Controller::return_to_service(const v1::PartRequest& request) {
  std::optional<std::string> refusal;
  const Lock lock = transact([&] {
    refusal = podemu::return_to_service(ledger_, parse_part(request.part(), ledger_.cubes()));
  });
  if (refusal) throw JobFailure("{}", *refusal);
  return pod_status_now();
}

void Controller::wind_down() {
  transact([&] {
    is_winding_down_ = true;
    for (const int id : ledger_.live_jobs()) {
      if (ledger_.job(id).is_attached()) ledger_.amend_job(id);
    }
  });
}

void Controller::close() {
  const Lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

v1::JobNews Controller::enrol(const v1::Enrolment& enrolment) {
  int id = 0;
  const Lock lock = transact([&] { id = podemu::enrol(ledger_, enrolment, false); });
  return news_for(ledger_.job(id), 0);
}

v1::JobNews Controller::update(const v1::JobUpdate& update) {
  const Lock lock = transact([&] { hear(ledger_, update); });
  // A launcher that waits for hosts says so now and then.
  if (update.lead() != 0 || update.events_size() > 0)
    contacts_[update.job()].last_heard = std::chrono::steady_clock::now();
  v1::JobNews news = news_for(ledger_.job(update.job()), update.revision_seen());
  news.set_should_park(is_winding_down_);
  return news;
}

int64_t Controller::await_news(int job, int64_t seen, std::chrono::milliseconds patience) const {
  Lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return is_closed_ || ledger_.job(job).revision > seen; });
  return ledger_.job(job).revision;
}

void Controller::count_follower(int job, int change) {
  const Lock lock(mutex_);
  Contact& contact = contacts_[ledger_.job(job).id()];
  contact = {contact.followers + change};
}

Controller::Contact Controller::contact(int job) {
  const Lock lock(mutex_);
  return contacts_[job];
}

}  // namespace podemu
