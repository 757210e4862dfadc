#include "ocs/control/fault_desk.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

#include "ocs/control/commission.h"
#include "ocs/control/floor.h"
#include "ocs/control/scheduler.h"

namespace podemu {
namespace {

bool is_at_once(const Trigger& trigger) {
  return trigger.kind == Trigger::Kind::FromStart || trigger.kind == Trigger::Kind::Now;
}

bool can_happen_once(const Fault& fault) { return !fault.only_slows(); }

const JobRecord& job_for_faults(const Ledger& ledger, const std::string& name) {
  const JobRecord& job = ledger.job_called(name);
  if (job.has_ended()) throw BadInput("job {} has {}", job.name(), job.facts.outcome());
  if (job.facts.enrolment().is_series()) {
    throw BadInput(
        "job {} runs a range of sizes, each on a clock of its own; give it faults with --fault",
        job.name());
  }
  return job;
}

// A switch is the same for every job, so it needs none.
std::string target_of(const Ledger& ledger, const Triggered& order, const std::string& job) {
  const bool is_shared = order.target.starts_with("ocs:") && job.empty() &&
                         ledger.live_jobs().size() != 1 && is_at_once(order.trigger);
  return is_shared ? std::string(kPhysical) + order.target : order.target;
}

// Judges a job's fabric as it will stand once all that is due has taken hold, this fault last.
void require_bearable(const JobRecord& job, const std::string& spelling) {
  Journal settled = job.journal;
  settled.stand_at(job.slice.site);
  const int id = settled.fail(spelling);
  const v1::JobProgress& progress = job.facts.position().progress();
  const Moment now{progress.steps_done(), from_seconds(progress.emulated_seconds())};
  while (const auto change = settled.due(now, Journal::Scope::Faults)) settled.apply(*change);
  const Entry& entry = settled.entry(id);
  if (!entry.afflicts() || !entry.own) return;
  for (const Entry& other : settled.entries()) {
    if (other.id != id && other.afflicts() && other.own && can_happen_once(*entry.own) &&
        is_alike(*other.own, *entry.own, settled.footprint()))
      throw BadInput("{} is already down, as fault {}", entry.target, job.fault_id(other));
  }
  std::vector<Fault> lasting = settled.afflictions();
  if (entry.pins.recovery.value_or(job.recovery()) != Recovery::Reroute)
    std::erase_if(lasting, [](const Fault& fault) { return fault.part.is_in_cube(); });
  if (const auto cut = describe_cut(lasting, settled.footprint()); cut && entry.own->kills_links())
    throw BadInput("refused, because {}; heal a fault first", *cut);
}

void require_idle_fibres(const Ledger& ledger, const Fault& miswire) {
  const std::vector<Part> fibres = miswire.spoils();
  for (const Fault& other : ledger.active_faults()) {
    if (other.kind == Fault::Kind::Miswire &&
        std::ranges::find_first_of(fibres, other.spoils()) != fibres.end())
      throw BadInput("one of those fibres is out of place already; heal {}", to_string(other));
  }
  const Floor floor(ledger);
  for (const Part& fibre : fibres) {
    if (fibre.chip.cube < floor.cubes() && !floor.tenants(fibre.chip.cube).empty())
      throw BadInput("cube {} is in use; fail a link there, or drain it first", fibre.chip.cube);
  }
}

void activate(Ledger& ledger, int id, const Fault& fault) {
  PodFault& record = ledger.amend_fault(id);
  record.fault = fault;
  record.state = FaultState::Active;
  record.is_known = fault.is_evident();
  if (fault.kind == Fault::Kind::Miswire)
    ledger.board().swap_fibres(fault.part.optical, fault.ports);
  ledger.record("fault", fmt::format("{} is in effect (fault {})", to_string(fault), id));
}

int fail_part(Ledger& ledger, const std::string& target) {
  const Fault fault = parse_physical_fault(target, ledger.cubes());
  for (const PodFault& other : ledger.faults()) {
    if (other.if_active() && can_happen_once(fault) && is_alike(*other.if_active(), fault))
      throw BadInput("{} is already down, as fault {}", target, other.id);
  }
  if (fault.kind == Fault::Kind::Miswire) require_idle_fibres(ledger, fault);
  for (const int id : ledger.live_jobs()) {
    const JobRecord& job = ledger.job(id);
    if (job.is_placed() && fault.kills_links()) require_bearable(job, target + "@now");
  }
  const int id = ledger.add_fault({});
  activate(ledger, id, fault);
  return id;
}

// Jobs that have left the part behind need not hear of it.
void heal_now(Ledger& ledger, int id) {
  PodFault& record = ledger.amend_fault(id);
  if (const Fault* fault = record.if_active()) {
    if (fault->kind == Fault::Kind::Miswire)
      ledger.board().swap_fibres(fault->part.optical, fault->ports);
    ledger.record("heal", fmt::format("{} is healed (fault {})", to_string(*fault), id));
    record.state = FaultState::Healed;
  }
  for (const int live : ledger.live_jobs()) {
    const JobRecord& job = ledger.job(live);
    for (const Entry& entry : job.journal.entries()) {
      if (job.fault_id(entry) != id || entry.is_over()) continue;
      if (entry.state != FaultState::Scheduled && !entry.own) continue;
      Entry& amended = ledger.amend_job(live).journal.amend(entry.id);
      amended.repair = Trigger::now();
      if (entry.state != FaultState::Scheduled || job.is_attached()) continue;
      amended.state = FaultState::Cancelled;
      if (!record.is_over()) record.state = FaultState::Cancelled;
    }
  }
}

int find_fault(const Ledger& ledger, const std::string& target, const std::string& job_name) {
  if (const auto id = parse_count(target)) {
    if (*id < 1 || *id > std::ssize(ledger.faults())) {
      throw BadInput("there is no fault {}; the pod has had {}", *id,
                     counted(std::ssize(ledger.faults()), "fault"));
    }
    return static_cast<int>(*id);
  }
  if (is_physical(target)) {
    const Fault named = parse_physical_fault(target, ledger.cubes(), true);
    std::vector<int> ids;
    for (const PodFault& record : ledger.faults()) {
      if (record.if_active() && is_alike(*record.if_active(), named)) ids.push_back(record.id);
    }
    if (ids.size() == 1) return ids[0];
    if (ids.size() > 1)
      throw BadInput("{} has the faults {}; heal one by its number", target,
                     fmt::join(ids, " and "));
    if (job_name.empty() && ledger.live_jobs().size() != 1)
      throw BadInput("{} has no fault left to heal", target);
  }
  // The journal does not learn of repairs to parts that the job has left.
  const JobRecord& job = ledger.job_called(job_name);
  Journal journal = job.journal;
  for (const Entry& entry : job.journal.entries()) {
    if (entry.is_fault() && ledger.faults()[job.fault_id(entry) - 1].is_over())
      journal.amend(entry.id).state = FaultState::Healed;
  }
  return job.fault_id(journal.entry(journal.find_unhealed(target)));
}

std::vector<int> heal_those(Ledger& ledger, auto is_meant) {
  std::vector<int> ids;
  for (const PodFault& record : ledger.faults()) {
    if (!record.is_over() && is_meant(record)) ids.push_back(record.id);
  }
  for (const int id : ids) heal_now(ledger, id);
  return ids;
}

}  // namespace

void require_possible(const Ledger& ledger, const Entry& entry) {
  if (entry.topology) require_wirable(*entry.topology);
  if (entry.is_fault() && is_physical(entry.target) &&
      parse_physical_fault(entry.target, ledger.cubes()).kind == Fault::Kind::Miswire)
    throw BadInput("{}: a miswire takes no trigger and no job; give it to podctl, or in a pod file",
                   entry.target);
}

int order_fault(Ledger& ledger, const v1::FaultRequest& request) {
  Triggered order = parse_trigger(request.fault());
  order.target = target_of(ledger, order, request.job());
  const std::string pins = to_string(order.pins);
  if (is_physical(order.target) && is_at_once(order.trigger) && pins.empty())
    return fail_part(ledger, order.target);

  const JobRecord& job = job_for_faults(ledger, request.job());
  if (is_at_once(order.trigger)) order.trigger = Trigger::now();
  const std::string spelling = order.target + to_string(order.trigger) + pins;
  require_possible(ledger, {.target = order.target});
  require_bearable(job, spelling);
  JobRecord& amended = ledger.amend_job(job.id());
  amended.journal.fail(spelling);
  const int id = ledger.add_fault({.job = job.id()});
  amended.facts.add_fault_ids(id);
  return id;
}

int order_heal(Ledger& ledger, const v1::FaultRequest& request) {
  const Triggered order = parse_trigger(request.fault());
  const int id = find_fault(ledger, target_of(ledger, order, request.job()), request.job());
  const PodFault& record = ledger.faults()[id - 1];
  if (record.is_over()) throw BadInput("fault {} is {} already", id, name(record.state));
  if (is_at_once(order.trigger)) {
    heal_now(ledger, id);
    return id;
  }
  const bool has_a_clock = request.job().empty() && ledger.live_jobs().contains(record.job);
  const JobRecord& job =
      has_a_clock ? ledger.job(record.job) : job_for_faults(ledger, request.job());
  const auto entry = std::ranges::find_if(job.journal.entries(), [&](const Entry& it) {
    return job.fault_id(it) == id && !it.is_over();
  });
  if (entry == job.journal.entries().end())
    throw BadInput("fault {} is not on the clock of job {}; heal it without a trigger", id,
                   job.name());
  ledger.amend_job(job.id()).journal.amend(entry->id).repair = order.trigger;
  return id;
}

std::vector<int> heal_all(Ledger& ledger, const std::string& job) {
  const JobRecord* only = job.empty() ? nullptr : &ledger.job_called(job);
  return heal_those(ledger, [&](const PodFault& record) {
    return only == nullptr || std::ranges::count(only->facts.fault_ids(), record.id) > 0;
  });
}

std::vector<int> repair(Ledger& ledger, const Part& part) {
  return heal_those(ledger, [&](const PodFault& record) {
    const Fault* fault = record.if_active();
    const auto is_within = [&](const Part& faulty) { return part.contains(faulty); };
    return fault != nullptr &&
           (is_within(fault->part) || std::ranges::any_of(fault->spoils(), is_within));
  });
}

void drain(Ledger& ledger, const Part& part) {
  if (!part.is_in_cube())
    throw BadInput("every cube has cables through {}, so no job can be moved off it",
                   to_string(part));
  if (std::ranges::count(ledger.drained(), part) > 0)
    throw BadInput("{} is drained already", to_string(part));
  ledger.amend_drained().push_back(part);
  ledger.record("drain", to_string(part) + " is drained");
}

std::optional<std::string> return_to_service(Ledger& ledger, const Part& part) {
  if (std::ranges::count(ledger.drained(), part) == 0)
    throw BadInput("{} is not drained; `podctl status` lists the parts that are", to_string(part));
  const std::vector<Fault> faults = inspect(ledger, part);
  if (!faults.empty()) {
    return fmt::format("{0} fails preflight because of {1}, and stays drained; `podctl repair {0}`",
                       to_string(part), to_string(faults.front()));
  }
  std::erase(ledger.amend_drained(), part);
  ledger.record("return", to_string(part) + " passed preflight, and is back in service");
  return std::nullopt;
}

void note_fault(Ledger& ledger, int job, const Entry& entry) {
  const int id = ledger.job(job).fault_id(entry);
  const PodFault& record = ledger.faults()[id - 1];
  if (record.state == FaultState::Scheduled && entry.has_fired() && entry.physical)
    activate(ledger, id, *entry.physical);
  if (entry.is_found && !record.is_known) ledger.amend_fault(id).is_known = true;
  if (!entry.is_over() || record.is_over()) return;
  if (record.state == FaultState::Scheduled) {
    ledger.amend_fault(id).state = FaultState::Cancelled;
  } else {
    heal_now(ledger, id);
  }
}

void spread_faults(Ledger& ledger) {
  std::vector<const PodFault*> active;
  for (const PodFault& record : ledger.faults()) {
    if (record.if_active()) active.push_back(&record);
  }
  if (active.empty() && ledger.drained().empty()) return;
  for (const int id : ledger.live_jobs()) {
    const JobRecord& job = ledger.job(id);
    if (!job.is_placed() || job.facts.enrolment().is_series()) continue;
    const Footprint real = job.footprint();
    for (const Part& part : ledger.drained()) {
      if (!real.chips_in(part).empty())
        displace(ledger, id, Entry::Kind::Move, "because " + to_string(part) + " is drained");
    }
    std::set<int> told;
    for (const Entry& entry : job.journal.entries()) {
      if (entry.state == FaultState::Scheduled || entry.afflicts())
        told.insert(job.fault_id(entry));
    }
    for (const PodFault* record : active) {
      const Fault& fault = *record->if_active();
      if (told.contains(record->id) || !fault.moved(real, real)) continue;
      ledger.order(
          id,
          {.target = to_string(fault), .onset = job.facts.has_begun() ? Trigger::now() : Trigger{}},
          record->id);
    }
  }
}

}  // namespace podemu
