#include "runtime/course/timeline.h"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "base/errors.h"
#include "ocs/faults/recovery.h"

namespace podemu {

using Scope = Journal::Scope;

Timeline::Timeline(StepPricer& pricer, Journal& journal, Recovery recovery)
    : pricer_(&pricer),
      speed_(pricer.hardware().ici),
      journal_(journal),
      recovery_(recovery),
      queues_(journal.topology()),
      step_bytes_(journal.topology()),
      earlier_bytes_(journal.topology()) {
  add_state({}, {});
}

// The trigger that fires just here in a replay. An order may come after the point that it names,
// and after a rollback a step comes round twice.
Trigger Timeline::exact(const Trigger& asked) const {
  const bool is_first = !is_halted_ && now_.step == furthest_.step && now_.time == furthest_.time;
  if (!is_first) return Trigger::at_time(now_.time);
  return asked.kind == Trigger::Kind::FromStart && now_.step == 0 ? asked
                                                                  : Trigger::at_step(now_.step);
}

// Fires the changes that `next` yields, which all fall at `time`. Together they make one new state,
// unless the hardware ends up as it was, or the job halts. Says whether they did. Only links that
// die or come back need new tables, and so a pause.
bool Timeline::fire(Picoseconds time, const Source& next) {
  const Footprint& slice = journal_.footprint();
  const size_t earlier = incidents_.size();
  Picoseconds usable = states_.back().usable;
  bool is_worse = false;
  size_t dead = states_.back().fabric->health.dead.links().size();
  while (const std::optional<Change> change = next()) {
    journal_.apply(*change);
    const Entry& entry = journal_.entry(change->id);
    if (entry.is_foreign || entry.state != change->state) continue;
    Incident& incident = incidents_.emplace_back(Incident{*change,
                                                          entry.kind,
                                                          entry.target,
                                                          journal_.number_of(entry.id),
                                                          journal_.epoch(),
                                                          {now_.step, time}});
    if (incident.is_onset() && entry.own) {
      is_worse = is_worse || entry.own->kills_links();
      if (entry.own->stops_chips() ||
          first_response(*entry.own, entry.pins.recovery.value_or(recovery_)) !=
              Recovery::Reroute) {
        stoppers_.push_back(entry.id);
      } else if (entry.own->kills_links()) {
        incident.response.kind = "reroute";
      }
    }
    const size_t was_dead =
        std::exchange(dead, link_health(journal_.afflictions(), slice).dead.links().size());
    if (dead == was_dead || change->trigger.kind == Trigger::Kind::FromStart || is_halted_ ||
        !stoppers_.empty())
      continue;
    incident.pause = speed_.table_load + (dead > was_dead ? speed_.fault_detection : Picoseconds{});
    usable = std::max(usable, time + incident.pause);
  }
  if (incidents_.size() == earlier) return false;

  const std::vector<Fault> faults = journal_.afflictions();
  if (is_worse && halt_if_cut(time)) {
    for (size_t i = earlier; i < incidents_.size(); ++i) incidents_[i].pause = {};
  }
  if (!stoppers_.empty() && !std::exchange(is_halted_, true)) halt_time_ = time;
  const State& last = states_.back();
  if (is_halted_ || (link_health(faults, slice) == last.fabric->health && usable == last.usable &&
                     std::ranges::min(chip_speeds(faults, slice)) == last.pace))
    return false;
  add_state(time, usable);
  return true;
}

bool Timeline::halt_if_cut(Picoseconds time) {
  if (!describe_cut(journal_.afflictions(), journal_.footprint())) return false;
  for (const Entry& entry : journal_.entries()) {
    if (entry.afflicts() && entry.own && entry.own->kills_links()) stoppers_.push_back(entry.id);
  }
  if (!std::exchange(is_halted_, true)) halt_time_ = time;
  return true;
}

void Timeline::add_state(Picoseconds onset, Picoseconds usable) {
  const std::vector<Fault> faults = journal_.afflictions();
  states_.push_back({onset, usable,
                     pricer_->fabric(link_health(faults, journal_.footprint()), load_),
                     std::ranges::min(chip_speeds(faults, journal_.footprint()))});
  step_can_repeat_ = false;
  for (std::string& notice : podemu::notices(*states_.back().fabric->tables->routes)) {
    if (std::ranges::count(notices_, notice) == 0) notices_.push_back(std::move(notice));
  }
}

void Timeline::turn_to(StepPricer& pricer) {
  pricer_ = &pricer;
  load_.reset();
  queues_ = LinkQueues(journal_.topology());
  states_.erase(states_.begin(), states_.end() - 1);
  states_.back().fabric = pricer.fabric(states_.back().fabric->health);
  step_can_repeat_ = false;
}

void Timeline::settle() {
  if (now_.step > furthest_.step) furthest_ = now_;
  const bool was_halted = is_halted_;
  if (std::exchange(settled_at_, now_.time) != now_.time) last_settled_ = 0;

  fire(now_.time, [&]() -> std::optional<Change> {
    while (std::optional<Change> change =
               journal_.due(now_, was_halted ? Scope::Repairs : Scope::Faults)) {
      // A replay takes the changes of one instant in the journal's order. An order that comes too
      // late for that, and all after it, get the next instant.
      if (change->id < last_settled_) {
        journal_.reschedule(*change, now_.time + Picoseconds{1});
        last_settled_ = std::numeric_limits<int>::max();
        continue;
      }
      last_settled_ = change->id;
      change->trigger = exact(change->trigger);
      return change;
    }
    return std::nullopt;
  });
  states_.erase(states_.begin(), states_.end() - 1);
}

void Timeline::begin_event(int id) {
  const Change change{id, FaultState::Active, exact(journal_.entry(id).onset)};
  journal_.apply(change);
  const Entry& entry = journal_.entry(id);
  incidents_.push_back(
      {change, entry.kind, entry.target, 0, journal_.epoch(), now_, {}, {}, {name(entry.kind)}});
}

// Whatever was due while the job had no chips fires late.
void Timeline::fire_next_timed(Picoseconds onset) {
  fire(onset, [&]() -> std::optional<Change> {
    for (const Change& change : journal_.pending(Scope::Faults)) {
      if (change.trigger.kind == Trigger::Kind::Time && change.trigger.moment.time <= onset)
        return Change{change.id, change.state, Trigger::at_time(onset)};
    }
    return std::nullopt;
  });
}

// Whether `state` has a successor that begins before `time`. Timed faults fire here, on demand.
bool Timeline::changes_before(size_t state, Picoseconds time) {
  while (state + 1 == states_.size() && !is_halted_) {
    const std::optional<Change> first = journal_.next_timed(Scope::Faults);
    if (!first || first->trigger.moment.time >= time) break;
    fire_next_timed(std::max(first->trigger.moment.time, now_.time));
  }
  return state + 1 < states_.size() && states_[state + 1].onset < time;
}

int64_t Timeline::quiet_rounds(int64_t steps, Picoseconds time, int64_t most) const {
  Int128 rounds = most;
  for (const Change& change : journal_.pending(Scope::All)) {
    const Moment& due = change.trigger.moment;
    if (change.trigger.kind != Trigger::Kind::Time) {
      rounds = std::min<Int128>(rounds, (due.step - now_.step) / steps);
    } else if (time.count > 0) {
      rounds = std::min(rounds, (due.time - now_.time).count / time.count);
    }
  }
  return static_cast<int64_t>(std::max<Int128>(rounds, 0));
}

const Grant* Timeline::advance(int64_t most, std::shared_ptr<const StepLoad> load) {
  settle();
  if (is_halted_) return nullptr;
  if (load != load_) {
    load_ = std::move(load);
    states_.back().fabric = pricer_->fabric(states_.back().fabric->health, load_);
    step_can_repeat_ = false;
  }
  if (step_can_repeat_ && repeat(1, {}, most) > 0) return &grant_;
  return take_step();
}

std::optional<Picoseconds> Timeline::point_after(int64_t ops) const {
  const Picoseconds start = now_.time - step_time_;
  Picoseconds point =
      std::max(start, incidents_.empty() ? start : incidents_.back().moment.time) + Picoseconds{1};
  for (const Picoseconds end : std::span(op_ends_).first(ops)) point = std::max(point, start + end);
  return point < now_.time ? std::optional(point) : std::nullopt;
}

const Grant* Timeline::advance_again() {
  now_ = {now_.step - 1, now_.time - step_time_};
  --step_repeats_;
  for (Incident& incident : incidents_) {
    if (incident.moment.time >= now_.time) incident.resent = {};
  }
  queues_ = LinkQueues(journal_.topology());
  return take_step();
}

const Grant* Timeline::take_step() {
  price_step();
  if (is_halted_) {
    now_.time = halt_time_;
    return nullptr;
  }
  step_repeats_ = 1;
  now_ = {now_.step + 1, now_.time + step_time_};
  return &grant_;
}

int64_t Timeline::repeat(int64_t steps, Picoseconds pause, int64_t most) {
  const Picoseconds round = step_time_ * steps + pause;
  const int64_t rounds = step_can_repeat_ && !is_halted_ ? quiet_rounds(steps, round, most) : 0;
  step_repeats_ += steps * rounds;
  now_ = {now_.step + steps * rounds, now_.time + round * rounds};
  if (rounds > 0 && now_.step - 1 > furthest_.step) furthest_ = {now_.step - 1, {-1}};
  return rounds;
}

bool Timeline::pass(Picoseconds duration) {
  const Picoseconds end = now_.time + duration;
  while (changes_before(states_.size() - 1, end)) {
  }
  now_.time = is_halted_ ? halt_time_ : end;
  return !is_halted_;
}

void Timeline::stand_still_until(Picoseconds time) {
  for (auto next = journal_.next_timed(Scope::Faults); next && next->trigger.moment.time < time;
       next = journal_.next_timed(Scope::Faults))
    fire_next_timed(std::max(next->trigger.moment.time, now_.time));
  now_.time = std::max(now_.time, time);
}

void Timeline::await_repairs_until(Picoseconds time) {
  for (settle(); now_.time < time; settle()) {
    const std::optional<Change> next = journal_.next_timed(Scope::Repairs);
    now_.time = next ? std::min(time, next->trigger.moment.time) : time;
  }
}

void Timeline::resume(StepPricer& pricer) {
  pricer_ = &pricer;
  load_.reset();
  is_halted_ = false;
  queues_ = LinkQueues(journal_.topology());
  states_.clear();
  add_state(now_.time, {});
}

Incident& Timeline::onset_of(int id) {
  const auto found = std::find_if(incidents_.rbegin(), incidents_.rend(), [&](const Incident& it) {
    return it.change.id == id && it.is_onset();
  });
  check(found != incidents_.rend(), "what has fired has an incident");
  return *found;
}

}  // namespace podemu
