#include "runtime/job/timeline.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"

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
  step_bytes_ = LinkBytes(faults_.topology());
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
    queues_.block_all_until(end);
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

Picoseconds Timeline::price_disturbed(int schedule, Picoseconds start, Itinerary& itinerary) {
  size_t state = itinerary.first_state;
  Picoseconds time = start;
  for (int round = 0;; ++round) {
    const LinkModel model = model_in(state, schedule);
    LinkModel::Price rest = model.price(round);
    const bool is_disturbed = changes_before(state, time + rest.time());
    if (is_disturbed) rest = model.price_within(round, states_[state + 1].onset - time);
    step_bytes_.add(rest.bytes);
    time += rest.time();
    if (!is_disturbed) return time;
    round = rest.end_round;
    time = price_round_in_flight(schedule, round, time, state, itinerary);
  }
}

// What is left of the round at a change goes on at the links' new speeds. The round ends only when
// the new tables are loaded and what it lost has been sent again. Further changes can fall into
// that time too.
Picoseconds Timeline::price_round_in_flight(int schedule, int round, Picoseconds start,
                                            size_t& state, Itinerary& itinerary) {
  std::vector<Carriage> carriages{states_[state].fabric->tables->carriage(schedule)};
  LinkModel::DisturbedRound in_flight = model_in(state, schedule).price_round(round, carriages);
  Picoseconds end = start + in_flight.time;
  do {
    const Picoseconds before = model_in(state, schedule).draining(in_flight.offered);
    const LinkModel model = model_in(++state, schedule);
    const Picoseconds after = model.draining(in_flight.offered);
    const Picoseconds sending = std::max(states_[state].onset, states_[state - 1].usable);
    if (after != before && end > sending)
      end = sending +
            from_seconds(to_seconds(end - sending) * to_seconds(after) / to_seconds(before));

    itinerary.changes.push_back(round);
    carriages.push_back(states_[state].fabric->tables->carriage(schedule));
    in_flight = model.price_round(round, carriages);
    end = std::max(end, states_[state].usable) + in_flight.time;
    const auto cause =
        std::find_if(incidents_.rbegin(), incidents_.rend(), [&](const Incident& incident) {
          return incident.moment.time == states_[state].onset && incident.fault.kills() &&
                 incident.change.state == FaultState::Active;
        });
    if (cause != incidents_.rend()) cause->resent += in_flight.sent;
  } while (changes_before(state, end));
  step_bytes_.add(in_flight.bytes);
  return end;
}

LinkBytes Timeline::link_bytes() const {
  LinkBytes total = earlier_bytes_;
  total.add(step_bytes_, step_repeats_);
  return total;
}

}  // namespace podemu
