#include "runtime/job/timeline.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "ici/timing/progress.h"

namespace podemu {

Timeline::Timeline(StepPricer& pricer, FaultBook& faults)
    : pricer_(pricer),
      speed_(pricer.hardware().ici),
      executable_(pricer.executable()),
      faults_(faults),
      queues_(faults.topology()),
      step_bytes_(faults.topology()),
      earlier_bytes_(faults.topology()) {
  add_state({}, {});
}

// Fires the changes that `next` yields, which all fall at `time`. Together they make one new state,
// unless the links end up as they were. Says whether they did. Only links that die or come back
// need new tables, and so a pause.
bool Timeline::fire(Picoseconds time, const std::function<std::optional<FaultChange>()>& next) {
  Picoseconds usable = states_.back().usable;
  LinkHealth health = states_.back().fabric->health;
  while (const std::optional<FaultChange> change = next()) {
    faults_.apply(*change);
    const size_t was_dead = health.dead.links().size();
    health = faults_.health();
    Picoseconds pause;
    if (health.dead.links().size() != was_dead &&
        change->trigger.kind != Trigger::Kind::FromStart) {
      pause = speed_.table_load;
      if (health.dead.links().size() > was_dead) pause += speed_.fault_detection;
      usable = std::max(usable, time + pause);
    }
    incidents_.push_back(
        {*change, faults_.record(change->id).fault, faults_.epoch(), {now_.step, time}, pause});
  }
  if (health == states_.back().fabric->health && usable == states_.back().usable) return false;
  add_state(time, usable);
  return true;
}

void Timeline::add_state(Picoseconds onset, Picoseconds usable) {
  if (const auto cut = faults_.describe_cut()) {
    throw JobFailure(
        "in step {}, {}. Rerouting cannot mend that: leave out a fault, or use a larger slice",
        now_.step, *cut);
  }
  states_.push_back({onset, usable, pricer_.fabric(faults_.health())});
  step_can_repeat_ = false;
  for (std::string& notice : podemu::notices(*states_.back().fabric->tables->routes)) {
    if (std::ranges::count(notices_, notice) == 0) notices_.push_back(std::move(notice));
  }
}

void Timeline::settle() {
  fire(now_.time, [&] { return faults_.due(now_); });
  states_.erase(states_.begin(), states_.end() - 1);
}

// Whether `state` has a successor that begins before `time`. Timed faults fire here, on demand.
bool Timeline::changes_before(size_t state, Picoseconds time) {
  if (state + 1 < states_.size()) return states_[state + 1].onset < time;
  while (const std::optional<FaultChange> first = faults_.next_timed()) {
    const Picoseconds onset = first->trigger.moment.time;
    const auto next_at_onset = [&] {
      const std::optional<FaultChange> change = faults_.next_timed();
      return change && change->trigger.moment.time == onset ? change : std::nullopt;
    };
    if (onset >= time) break;
    if (fire(onset, next_at_onset)) return true;
  }
  return false;
}

const Grant& Timeline::advance(int64_t most) {
  settle();
  int64_t steps = std::min(most, faults_.next_step().value_or(now_.step + most) - now_.step);
  if (const auto change = faults_.next_timed(); change && step_time_.count > 0) {
    steps = static_cast<int64_t>(std::min<Int128>(
        steps, (change->trigger.moment.time - now_.time).count / step_time_.count));
  }
  if (!step_can_repeat_ || steps == 0) {
    price_step();
    steps = 1;
  }
  step_repeats_ += steps;
  now_ = {now_.step + steps, now_.time + step_time_ * steps};
  return grant_;
}

void Timeline::price_step() {
  earlier_bytes_.add(step_bytes_, std::exchange(step_repeats_, 0));
  std::ranges::fill(step_bytes_.counts, 0);
  grant_ = {};
  step_can_repeat_ = true;

  const Picoseconds end = pricer_.end_of_step(
      now_.time, [this](int step, Picoseconds ready) { return price_collective(step, ready); });
  while (changes_before(states_.size() - 1, end)) {
  }
  step_time_ = end - now_.time;
  for (const State& state : states_) grant_.states.push_back(state.fabric->tables);
}

Picoseconds Timeline::price_collective(int step, Picoseconds ready) {
  const int number = executable_.steps[step].schedule_number;
  size_t state = 0;
  Picoseconds start;
  for (;; ++state) {
    const LinkClaim& claim = states_[state].fabric->claims[number];
    // A launch goes on while tables are loaded.
    const Picoseconds launchable = states_[state].usable - claim.launch;
    if (launchable > ready) step_can_repeat_ = false;
    ready = std::max(ready, launchable);
    start = std::max(start, queues_.start(claim, ready));
    if (!changes_before(state, start + Picoseconds{1})) break;
  }

  const std::shared_ptr<const PricedFabric> fabric = states_[state].fabric;
  Itinerary itinerary{static_cast<int>(state)};
  Picoseconds end = start + fabric->prices[number].time();
  if (changes_before(state, end)) {
    end = price_disturbed(number, start, itinerary);
    count_bytes(number, itinerary);
    const PricedFabric& last = *states_[state + itinerary.changes.size()].fabric;
    queues_.book_as_started(last.claims[number], end - last.prices[number].time());
  } else {
    step_bytes_.add(fabric->prices[number].bytes);
    queues_.book(fabric->claims[number], ready);
  }
  if (state > 0 || !itinerary.changes.empty()) grant_.itineraries[step] = itinerary;
  return end;
}

LinkModel Timeline::model_in(size_t state, int schedule) const {
  const PricedFabric& fabric = *states_[state].fabric;
  return {speed_, fabric.health, *executable_.schedules[schedule],
          fabric.tables->carriage(schedule)};
}

std::vector<Carriage> Timeline::carriages(int schedule) const {
  std::vector<Carriage> all;
  all.reserve(states_.size());
  for (const State& state : states_) all.push_back(state.fabric->tables->carriage(schedule));
  return all;
}

// At a change, what is left of the collective goes on at the new state's price. If links died or
// came back, the round in flight first has to end: its tables must be loaded, and what it lost sent
// again. Further changes can fall into that time too.
Picoseconds Timeline::price_disturbed(int schedule, Picoseconds start, Itinerary& itinerary) {
  Progress progress(*executable_.schedules[schedule]);
  Picoseconds time = start;  // When the collective is as far as `progress`.
  for (size_t state = itinerary.first_state;; ++state) {
    const std::shared_ptr<const PricedFabric> fabric = states_[state].fabric;
    const LinkModel::Price& price = fabric->prices[schedule];
    const Picoseconds end = time + price.time() - progress.elapsed(price);
    if (!changes_before(state, end)) return end;

    const State& next = states_[state + 1];
    if (next.onset >= time) {
      progress.advance(price, next.onset - time);
      time = next.onset;
    }
    itinerary.changes.push_back(progress.round());
    if (next.fabric->health.dead == fabric->health.dead && next.usable <= time) continue;
    time += progress.finish_round(price);
    time = std::max(time, next.usable + resend(schedule, progress.round(), itinerary));
  }
}

// How long it takes to send again what the itinerary's last change made the round lose.
Picoseconds Timeline::resend(int schedule, int round, const Itinerary& itinerary) {
  const size_t state = itinerary.first_state + itinerary.changes.size();
  const LinkModel::DisturbedRound lost =
      model_in(state, schedule).price_round(round, itinerary.during(round, carriages(schedule)));
  const auto cause =
      std::find_if(incidents_.rbegin(), incidents_.rend(), [&](const Incident& incident) {
        return incident.moment.time == states_[state].onset && incident.fault.kills() &&
               incident.change.state == FaultState::Active;
      });
  if (cause != incidents_.rend()) cause->resent += lost.sent;
  return lost.time;
}

void Timeline::count_bytes(int schedule, const Itinerary& itinerary) {
  const std::vector<Carriage> all = carriages(schedule);
  size_t state = itinerary.first_state;
  int round = 0;
  for (const int disturbed : itinerary.changes) {
    if (disturbed < round) continue;
    step_bytes_.add(model_in(state, schedule).price({round, disturbed}).bytes);
    const FabricStates met = itinerary.during(disturbed, all);
    state += met.size() - 1;
    step_bytes_.add(model_in(state, schedule).price_round(disturbed, met).bytes);
    round = disturbed + 1;
  }
  step_bytes_.add(
      model_in(state, schedule).price({round, executable_.schedules[schedule]->rounds()}).bytes);
}

LinkBytes Timeline::link_bytes() const {
  LinkBytes total = earlier_bytes_;
  total.add(step_bytes_, step_repeats_);
  return total;
}

}  // namespace podemu
