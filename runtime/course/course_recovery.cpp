#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "runtime/course/course.h"

namespace podemu {

Course::Outage& Course::open_outage(int cause) {
  Outage& outage = outage_ ? *outage_ : outage_.emplace(Outage{now().time});
  if (std::ranges::count(outage.causes, cause) == 0) outage.causes.push_back(cause);
  outage.lead = cause;

  return outage;
}

void Course::plan_move(int event) {
  Outage& outage = open_outage(event);
  outage.recovery = Recovery::Reconfigure;
  outage.is_planned = outage.is_leaving = outage.must_go_back = outage.needs_processes = true;
  for (int slot = 0; slot < std::ssize(journal_.footprint().site().cubes); ++slot)
    outage.slots.insert(slot);
}

// A job that waits for a spare must not sit on its other cubes when it is told to go. It cannot
// save first. A replay has a spare, and knows the point by its time.
bool Course::obeys_a_move(bool has_chips) {
  for (const Entry::Kind kind : {Entry::Kind::Preempt, Entry::Kind::Move}) {
    const Entry* event = due_event(kind);
    if (event == nullptr || (has_chips && (event->onset.kind != Trigger::Kind::Time ||
                                           event->onset.moment.time != now().time)))
      continue;
    timeline_.begin_event(event->id);
    plan_move(event->id);
    timeline_.stand_still_until(now().time + options_.hardware.control.heartbeat);
    return true;
  }
  return false;
}

// Waits for the alarms of the faults that stopped the job, and notes which cubes must go.
void Course::absorb(const std::vector<int>& stoppers) {
  announce();
  std::vector<Fault> faults = journal_.afflictions();
  const int earlier_lead = outage_ && !outage_->slots.empty() ? outage_->lead : 0;
  for (const int id : stoppers) {
    Outage& outage = open_outage(id);
    const Entry& entry = journal_.entry(id);
    if (!entry.own) continue;
    const Fault& fault = *entry.own;
    faults.push_back(fault);  // It may have healed already, but the harm is done.
    if (!fault.part.is_in_cube()) continue;
    const Recovery asked = entry.pins.recovery.value_or(options_.recovery);
    if (asked == Recovery::Reroute && (fault.stops_chips() || options_.recovery == asked)) {
      throw JobFailure(
          "in step {}, {}. Rerouting cannot mend that: leave out a fault, or use --recovery auto",
          now().step,
          fault.stops_chips()
              ? entry.target + " failed"
              : describe_cut(journal_.afflictions(), journal_.footprint()).value_or("links died"));
    }
    const bool may_use_standby = outage.slots.empty() || outage.recovery == Recovery::Standby;
    outage.recovery = asked == Recovery::Standby && may_use_standby ? asked : Recovery::Reconfigure;
    outage.slots.insert(fault.part.chip.cube);
    if (!fault.stops_chips()) continue;
    for (const ChipId chip : journal_.footprint().chips_in(fault.part))
      outage.lost_chips.insert(chip);
  }
  outage_.value().lead = earlier_lead != 0 ? earlier_lead : stoppers.at(0);
  examine(faults, {});
  Picoseconds alarm;
  for (const int id : stoppers) {
    const Incident& incident = timeline_.onset_of(id);
    alarm = std::max(alarm, incident.moment.time + incident.response.noticed_after);
  }
  timeline_.stand_still_until(alarm);
}

// Says whether it did.
bool Course::give_up_cubes(bool only_if_spare) {
  Outage& outage = outage_.value();
  const bool wants_standby = outage.recovery == Recovery::Standby;
  std::optional<std::string> refusal;
  announce();
  if (link() != nullptr) {
    slowly([&] {
      refusal = link()->vacate({outage.slots, wants_standby, only_if_spare, outage.is_leaving});
    });
  }
  if (refusal) return false;
  outage.is_queued = std::exchange(outage.is_leaving, false);

  Response& response = timeline_.onset_of(outage.lead).response;
  const std::optional<std::string> lost_array =
      wants_standby ? holdings()->lost_array({outage.lost_chips.begin(), outage.lost_chips.end()})
                    : std::nullopt;
  if (lost_array) {
    response.note =
        fmt::format("no surviving chip has a replica of '{}', so standby falls back", *lost_array);
  } else if (wants_standby && outage.slots.size() > 1) {
    response.note = "one standby cannot replace several cubes, so it falls back";
  } else if (wants_standby && link() != nullptr && !link()->took_standby()) {
    say("decision", "no healthy standby is ready, so it falls back to reconfiguring");
    journal_.amend(outage.lead).pins.recovery = Recovery::Reconfigure;
  }
  if (!wants_standby || lost_array || outage.slots.size() > 1 ||
      pins(outage.lead).recovery == Recovery::Reconfigure)
    outage.must_go_back = outage.needs_processes = true;
  outage.needs_chips = true;
  journal_.leave(std::exchange(outage.slots, {}));
  return true;
}

Course::Turn Course::recover() {
  Outage& outage = outage_.value();

  if (const std::vector<int> stoppers = timeline_.take_stoppers(); !stoppers.empty()) {
    absorb(stoppers);
    return Turn::Busy;
  }
  if (!outage.slots.empty()) give_up_cubes(false);
  if (replay_ && replay_->is_known && !replay_->parked_at && now().time >= replay_->until_time) {
    rejoin();
    if (replay_->until_entry == 0) end_replay();
  }
  timeline_.await_repairs_until(pins(outage.lead).until.value_or(now().time));
  if (const std::optional<Turn> turn = await_chips()) return *turn;
  come_back();
  return Turn::Busy;
}

// Gives no turn once the job has all that it needs. Its clock stands still while it waits, but
// for jumps to the repairs that are on that clock.
std::optional<Course::Turn> Course::await_chips() {
  Outage& outage = outage_.value();
  if (link() != nullptr && !link()->site().is_complete()) {
    announce();
    slowly([&] { link()->ask(); });
  }
  const bool has_chips = link() == nullptr || link()->site().is_complete();
  if (obeys_a_move(has_chips)) return Turn::Busy;
  if (has_chips && !describe_cut(journal_.afflictions(), journal_.footprint())) return std::nullopt;
  if (replay_ && replay_->is_known) replay_->until_time = now().time;  // It can go no further.
  if (link() == nullptr && replay_) return Turn::Busy;
  if (is_stopping_) return Turn::Done;
  if (outage.is_queued && !has_chips) return Turn::Queued;
  const std::optional<Change> repair = journal_.next_timed(Journal::Scope::Repairs);
  if (!repair) return Turn::Waiting;
  journal_.amend(outage.lead).pins.until = repair->trigger.moment.time;
  return Turn::Busy;
}

std::string Course::describe_wait() const {
  const auto cut = describe_cut(journal_.afflictions(), journal_.footprint());
  return fmt::format(
      "in step {}, {}, and no repair has come. Heal a fault with @t= or podctl{}", now().step,
      cut.value_or(journal_.entry(outage_.value().lead).target + " failed, the pod has no spare"),
      cut ? "" : ", or use a smaller slice or a larger pod");
}

void Course::come_back() {
  Outage& outage = outage_.value();
  const RecoveryTimes times = holdings()->times();
  Picoseconds duration = outage.needs_chips ? times.takeover : options_.hardware.ici.table_load;
  const int first = outage.causes.front();
  if (outage.must_go_back) {
    duration = times.going_back({.new_chips = outage.needs_chips,
                                 .new_processes = outage.needs_processes,
                                 .from_checkpoint = checkpoint_ > 0 || pins(first).checkpoint > 0});
  }
  if (link() != nullptr) journal_.stand_at(link()->site());
  bool is_back = false;
  slowly([&] {
    timeline_.resume(called_->pricer());
    is_back = timeline_.pass(duration);
  });
  announce();
  if (!is_back) return say("recovery", "another fault interrupts the recovery");

  int64_t lost_steps = outage.cut_a_step_short ? 1 : 0;
  if (outage.must_go_back) {
    lost_steps += go_back(first);
  } else if (values() != nullptr && !outage.lost_chips.empty()) {
    values()->replace({outage.lost_chips.begin(), outage.lost_chips.end()});
  }
  const Picoseconds downtime = now().time - outage.since;
  if (outage.is_planned && outage.causes.size() == 1) spent_.planned += downtime;
  for (const int id : outage.causes) {
    Incident& incident = timeline_.onset_of(id);
    Response& response = incident.response;
    if (incident.is_fault() && !journal_.entry(id).own)
      response.kind = outage.must_go_back ? "reconfigure" : "standby";
    response.downtime = now().time - std::max(outage.since, incident.moment.time);
    response.lost_steps += std::exchange(lost_steps, 0);
    say("recovery", fmt::format("{}{}; it goes on from step {}",
                                incident.is_fault() ? incident.target + ": " : "",
                                describe_cost(incident), now().step));
  }
  outage_.reset();
  owes_a_step_ = true;
}

// Returns how many steps that loses.
int64_t Course::go_back(int pinned) {
  const int64_t asked = pins(pinned).checkpoint.value_or(checkpoint_);
  const int64_t wanted = asked <= now().step ? asked : checkpoint_;
  const int64_t step = values() != nullptr ? values()->restore(stage_, wanted) : wanted;
  if (step != wanted) journal_.amend(pinned).pins.checkpoint = step;
  const int64_t lost = now().step - step;
  if (lost > 0 && useful_times_.empty())
    spent_.useful -= std::min(spent_.useful, stage_->healthy_step_time() * lost);
  calls_done_ = first_call_of(step);
  open_step_time_ = {};
  for (; std::ssize(useful_times_) > calls_done_; useful_times_.pop_back())
    spent_.useful -= useful_times_.back();
  checkpoint_ = step;
  timeline_.go_back_to(step);
  loss_.reset();
  announce();
  return lost;
}

}  // namespace podemu
