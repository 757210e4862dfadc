#include "ocs/control/job_desk.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

#include "ocs/control/commission.h"
#include "ocs/control/fault_desk.h"
#include "ocs/control/scheduler.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

constexpr size_t kMostLiveJobs = 10'000;
constexpr int kMostFruitlessRestarts = 3;

Picoseconds time_of(const std::string& exact) {
  return exact.empty() ? Picoseconds{} : parse_duration(exact);
}

bool is_taken(const Ledger& ledger, const std::string& name) {
  return std::ranges::any_of(ledger.live_jobs(),
                             [&](int id) { return ledger.job(id).name() == name; });
}

// A new lead replays the journal as far as this entry, and only then has values again.
void attach(Ledger& ledger, JobRecord& job, const v1::JobUpdate::Attach& request) {
  v1::JobFacts& facts = job.facts;
  const Picoseconds saved = time_of(request.time());
  const bool is_intact =
      job.is_placed() && request.step() == facts.position().progress().steps_done();
  if (facts.was_parked() && !is_intact) facts.set_has_crashed(true);
  if (facts.has_crashed()) facts.set_was_parked(false);
  const int earlier = facts.restart_entry();
  const bool is_pending = earlier != 0 && job.journal.entry(earlier).state == FaultState::Scheduled;
  Entry restart{.kind = Entry::Kind::Restart};
  const Picoseconds known = time_of(facts.position().time());
  if (facts.has_begun() && facts.has_crashed()) restart.onset = Trigger::at_time(known);
  if (request.has_step() && (!facts.has_begun() || facts.has_crashed())) {
    restart.pins.checkpoint = request.step();
    // The job got further than the controller knows, by a way that it cannot replay.
    if (!facts.has_begun() || saved > known) {
      restart.onset = Trigger::at_step(request.step());
      restart.pins.until = saved;
    }
  }
  if (restart.onset.kind != Trigger::Kind::FromStart && !is_pending) {
    ledger.order(job.id(), restart);
    facts.set_restart_entry(std::ssize(job.journal.entries()));
  }
  // If it was lost on its way out, the scheduler tells it again.
  facts.set_is_leaving(
      facts.is_leaving() && std::ranges::any_of(job.journal.entries(), [](const Entry& entry) {
        return entry.state == FaultState::Scheduled && entry.onset.kind == Trigger::Kind::Now &&
               (entry.kind == Entry::Kind::Move || entry.kind == Entry::Kind::Preempt);
      }));
  facts.set_has_crashed(false);
  facts.set_holds_at(0);
  ledger.record("start", counted(facts.enrolment().processes(), "process") + " joined", job.id());
}

void lose(Ledger& ledger, JobRecord& job, const std::string& how, bool is_blameless) {
  v1::JobFacts& facts = job.facts;
  facts.set_lead(0);
  facts.set_has_crashed(true);
  facts.set_fruitless_restarts(facts.fruitless_restarts() + 1);
  const std::string what =
      fmt::format("{} in step {}", how, facts.position().progress().steps_done());
  if (facts.is_stopping()) return ledger.end_job(job.id(), "cancelled");
  if (job.facts.enrolment().is_series()) return fail_job(ledger, job.id(), what);
  if (job.recovery() == Recovery::Reroute && !is_blameless)
    return fail_job(ledger, job.id(), what + ", and --recovery reroute allows no restart");
  if (facts.fruitless_restarts() > kMostFruitlessRestarts) {
    return fail_job(
        ledger, job.id(),
        fmt::format("{}, and {} restarts got no further", what, kMostFruitlessRestarts));
  }
  ledger.record("alarm", what + "; the job will be restarted", job.id());
}

void rewire(Ledger& ledger, JobRecord& job, const v1::Topology& wiring) {
  const auto topology = std::make_shared<const Topology>(from_wire(wiring));
  if (!job.is_placed() || topology->chips() != job.journal.topology().chips())
    throw BadInput("job {} does not have the chips of {}", job.name(), topology->name());
  const std::optional<int> made =
      commission(ledger, job.slice, {topology, job.slice.site}, job.id());
  if (!made) return job.facts.set_refusal("discovery found a miswired port");
  job.journal.take_shape(topology);
  ledger.record("rewire",
                fmt::format("is wired as {}: {} of {} changed", topology->name(), *made,
                            counted(std::ssize(job.slice.connects), "cross-connect")),
                job.id());
}

// A repair that was ordered meanwhile stands.
void take_entries(Ledger& ledger, JobRecord& job, const v1::JobUpdate& update) {
  std::vector<Entry> entries;
  for (const v1::Entry& entry : update.entries()) {
    if (entry.id() < 1 || entry.id() > std::ssize(job.journal.entries()) ||
        entry.kind() != static_cast<int>(job.journal.entry(entry.id()).kind))
      throw BadInput("job {} has no such entry {}", job.name(), entry.id());
    entries.push_back(from_wire(entry));
  }
  for (Entry& entry : entries) {
    Entry& known = job.journal.amend(entry.id);
    if (!entry.is_over()) entry.repair = known.repair;
    known = entry;
    if (entry.is_fault()) note_fault(ledger, job.id(), entry);
  }
}

void take_events(Ledger& ledger, const JobRecord& job, const v1::JobUpdate& update) {
  for (v1::Event event : update.events()) {
    event.clear_id();
    event.set_job(job.name());
    ledger.record(std::move(event));
  }
}

void take_position(JobRecord& job, const v1::Position& position) {
  time_of(position.time());
  *job.facts.mutable_position() = position;
  job.facts.set_has_begun(true);
  job.facts.set_was_parked(false);
  if (position.progress().steps_done() <= job.facts.furthest_step()) return;
  job.facts.set_furthest_step(position.progress().steps_done());
  job.facts.set_fruitless_restarts(0);
}

void serve_request(Ledger& ledger, JobRecord& job, const v1::JobUpdate& update) {
  if (update.request_case() != v1::JobUpdate::REQUEST_NOT_SET) job.facts.clear_refusal();
  if (update.has_attach()) attach(ledger, job, update.attach());
  if (update.has_vacate() && !vacate(ledger, job.id(), update.vacate()))
    job.facts.set_refusal("no spare is free");
  if (update.has_rewire()) rewire(ledger, job, update.rewire());
  if (update.has_holds_at() && job.journal.entry(update.holds_at()).kind == Entry::Kind::Hold)
    job.facts.set_holds_at(update.holds_at());
  if (update.has_leaves() || update.has_parks()) job.facts.set_lead(0);
  if (update.has_parks()) job.facts.set_was_parked(true);
  // Its state went with its processes, and waiting has saved none.
  if (update.has_parks() && !update.parks()) job.facts.set_has_crashed(true);
  if (update.has_lost()) lose(ledger, job, update.lost(), update.is_blameless());
  if (!update.has_end()) return;
  *job.facts.mutable_end() = update.end();
  const bool has_run = !update.end().report().empty() || job.is_placed();
  const char* outcome = job.facts.is_stopping() || !has_run ? "cancelled" : "finished";
  ledger.end_job(job.id(), update.end().error().empty() ? outcome : "failed");
}

}  // namespace

int enrol(Ledger& ledger, const v1::Enrolment& enrolment, bool is_submitted) {
  if (ledger.live_jobs().size() >= kMostLiveJobs)
    throw BadInput("the pod has {} jobs already; wait for some to end", kMostLiveJobs);
  v1::JobFacts facts;
  facts.set_id(static_cast<int>(ledger.jobs().size()) + 1);
  facts.set_is_submitted(is_submitted);
  v1::Enrolment& kept = *facts.mutable_enrolment() = enrolment;
  kept.clear_topology();
  kept.clear_entries();
  for (int number = facts.id(); kept.name().empty(); ++number) {
    const std::string name = fmt::format("{}-{}", kept.workload(), number);
    if (!is_taken(ledger, name)) kept.set_name(name);
  }
  require_job_name(kept.name());
  if (is_taken(ledger, kept.name()))
    throw BadInput("a job called {} has not ended yet; cancel it, or use another name",
                   kept.name());
  parse_recovery(kept.recovery());

  JobRecord job(facts, from_wire(enrolment.topology()));
  const Topology& topology = job.journal.topology();
  if (job.room.cubes > ledger.cubes()) {
    throw BadInput("slice {} takes {}, and this pod has {}; use a smaller slice", topology.name(),
                   counted(job.room.cubes, "cube"), ledger.cubes());
  }
  require_wirable(topology);
  for (const v1::Entry& entry : enrolment.entries())
    require_possible(ledger, job.journal.entry(job.journal.add(from_wire(entry))));
  for (const Entry& entry : job.journal.entries())
    job.facts.add_fault_ids(entry.is_fault() ? ledger.add_fault({.job = job.id()}) : 0);
  const JobRecord& added = ledger.add_job(std::move(job));
  ledger.record("submit",
                fmt::format("{} on {}, priority {}", kept.workload(),
                            added.journal.topology().name(), added.priority()),
                added.id());
  return added.id();
}

void cancel(Ledger& ledger, int id) {
  const JobRecord& job = ledger.job(id);
  if (job.has_ended()) throw BadInput("job {} has {} already", job.name(), job.facts.outcome());
  ledger.amend_job(id).facts.set_is_stopping(true);
  if (!job.is_attached() && job.facts.is_submitted()) ledger.end_job(id, "cancelled");
}

int order_rewire(Ledger& ledger, const v1::RewireRequest& request) {
  const JobRecord& job = ledger.job_called(request.job());
  if (job.has_ended() || job.facts.enrolment().is_series())
    throw BadInput("job {} has ended, or runs a range of sizes; it cannot be rewired", job.name());
  RewireSpelling spelling(request.slice());
  if (spelling.file.empty() == request.has_wiring())
    throw BadInput("send a wiring if and only if the slice names a file");
  if (spelling.when.trigger.kind == Trigger::Kind::FromStart)
    spelling.when.trigger = Trigger::now();
  Topology topology = request.has_wiring() ? from_wire(request.wiring()) : spelling.topology();
  require_wirable(topology);
  const auto is_pending = [](const Entry& it) {
    return it.topology && it.state == FaultState::Scheduled;
  };
  if (topology.fingerprint() == job.journal.topology().fingerprint() &&
      std::ranges::none_of(job.journal.entries(), is_pending))
    throw BadInput("job {} is wired like that already", job.name());
  Journal journal = job.journal;
  const int entry = journal.rewire(spelling.target(), std::move(topology), spelling.when);
  ledger.order(job.id(), journal.entry(entry));
  return entry;
}

void hear(Ledger& ledger, const v1::JobUpdate& update) {
  const JobRecord& known = ledger.job(update.job());
  if (known.has_ended()) return;
  if (update.lead() == 0) {
    take_events(ledger, known, update);
    if (update.has_lost() || update.has_end())
      serve_request(ledger, ledger.amend_job(known.id()), update);
    return;
  }
  const bool is_new = update.lead() != known.facts.lead();
  if (is_new && (update.has_leaves() || update.has_parks())) return;
  if (is_new && !update.has_attach())
    throw BadInput("job {} has been restarted in other processes", known.name());
  if (!is_new && update.sequence() <= known.facts.sequence()) return;

  // Progress alone is not worth a write to disk, since a checkpoint says as much.
  const bool matters =
      is_more_than_progress(update) ||
      (update.has_position() && (!known.facts.has_begun() || known.facts.was_parked()));
  JobRecord& job = matters ? ledger.amend_job(known.id()) : ledger.touch_job(known.id());
  if (is_new && job.is_attached()) job.facts.set_has_crashed(true);
  job.facts.set_lead(update.lead());
  job.facts.set_sequence(update.sequence());
  if (update.has_position()) take_position(job, update.position());
  take_entries(ledger, job, update);
  take_events(ledger, job, update);
  serve_request(ledger, job, update);
}

v1::JobNews news_for(const JobRecord& job, int64_t revision_seen) {
  v1::JobNews news;
  news.set_job(job.id());
  news.set_name(job.name());
  news.set_revision(job.revision);
  for (const Entry& entry : job.journal.entries()) {
    if (job.entry_revisions[entry.id - 1] > revision_seen) *news.add_entries() = to_wire(entry);
  }
  *news.mutable_site() = to_wire(job.slice.site);
  news.set_took_standby(job.facts.took_standby());
  news.set_refusal(job.facts.refusal());
  news.set_is_stopping(job.facts.is_stopping());
  news.set_has_ended(job.has_ended());
  news.set_error(job.facts.end().error());
  news.set_holds_at(job.facts.holds_at());
  *news.mutable_position() = job.facts.position();
  news.set_has_begun(job.facts.has_begun());
  news.set_was_parked(job.facts.was_parked());
  news.set_restart_entry(job.facts.restart_entry());
  return news;
}

void fail_job(Ledger& ledger, int job, const std::string& error) {
  ledger.amend_job(job).facts.mutable_end()->set_error(error);
  ledger.end_job(job, "failed");
}

}  // namespace podemu
