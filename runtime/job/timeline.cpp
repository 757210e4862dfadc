#include "runtime/job/timeline.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "runtime/job/kernel_times.h"

namespace podemu {

Timeline::Timeline(const Hardware& hardware, const Executable& executable, FaultBook& faults)
    : hardware_(hardware),
      executable_(executable),
      faults_(faults),
      kernel_times_(kernel_times(hardware, executable)),
      step_bytes_(faults.topology()),
      earlier_bytes_(faults.topology()) {
  add_state({}, {});
}

// Fires the changes that `next` yields, which all fall at `time`. Together they make one new state,
// unless no link dies or comes back. Says whether they did.
bool Timeline::fire(Picoseconds time, const std::function<std::optional<FaultChange>()>& next) {
  std::optional<Picoseconds> usable;
  while (const std::optional<FaultChange> change = next()) {
    const Link link = faults_.record(change->id).link;
    const bool was_dead = faults_.is_dead(link);
    faults_.apply(*change);
    Picoseconds pause;
    if (faults_.is_dead(link) != was_dead) {
      if (change->trigger.kind != Trigger::Kind::FromStart) {
        pause =
            hardware_.ici.table_load + (was_dead ? Picoseconds{} : hardware_.ici.fault_detection);
      }
      usable = std::max(usable.value_or(states_.back().usable), time + pause);
    }
    incidents_.push_back({*change, link, faults_.epoch(), {now_.step, time}, pause});
  }
  if (usable) add_state(time, *usable);
  return usable.has_value();
}

void Timeline::add_state(Picoseconds onset, Picoseconds usable) {
  auto routes = std::make_shared<Routes>(faults_.topology(), faults_.dead_links());
  if (const auto cut = describe_cut(*routes)) {
    throw JobFailure(
        "in step {}, {}. Rerouting cannot mend that: leave out a fault, or use a larger slice",
        now_.step, *cut);
  }
  routes_.push_back(std::move(routes));
  states_.push_back({onset, usable, {}});
  step_can_repeat_ = false;
}

void Timeline::keep_last_state() {
  states_.erase(states_.begin(), states_.end() - 1);
  routes_.erase(routes_.begin(), routes_.end() - 1);
}

void Timeline::settle() {
  fire(now_.time, [&] { return faults_.due(now_); });
  keep_last_state();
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

  Picoseconds core = now_.time;
  std::vector<Picoseconds> ends(executable_.steps.size());
  Picoseconds end = core;
  for (int index = 0; index < std::ssize(ends); ++index) {
    const Step& step = executable_.steps[index];
    Picoseconds ready = core;
    for (const int awaited : step.awaits) ready = std::max(ready, ends[awaited]);
    if (step.kernel) core = ready + kernel_times_[index];
    ends[index] = step.kernel ? core : price_collective(index, ready);
    end = std::max(end, ends[index]);
  }
  while (changes_before(states_.size() - 1, end)) {
  }
  step_time_ = end - now_.time;
  grant_.dead_links.clear();
  for (const auto& routes : routes_) grant_.dead_links.push_back(routes->dead_links());
}

const LinkModel::Price& Timeline::price_in(size_t state, const Schedule& schedule) {
  const auto [price, is_new] = states_[state].prices.try_emplace(&schedule);
  if (is_new) price->second = LinkModel(hardware_.ici, schedule).price(*routes_[state], 0);
  return price->second;
}

// Collectives that use links of the same axis run one after the other; the rest run side by side.
Picoseconds Timeline::price_collective(int step, Picoseconds ready) {
  const Schedule& schedule = *executable_.steps[step].schedule;
  size_t state = 0;
  Picoseconds start = ready + hardware_.ici.collective_launch;
  unsigned axes = 0;
  for (;; ++state) {
    axes = price_in(state, schedule).axes;
    for (int axis = 0; axis < kAxes; ++axis) {
      if ((axes >> axis & 1U) != 0)
        start = std::max(start, axis_free_[axis] + hardware_.ici.collective_launch);
    }
    if (states_[state].usable > start) step_can_repeat_ = false;
    start = std::max(start, states_[state].usable);
    if (!changes_before(state, start + Picoseconds{1})) break;
  }

  Itinerary itinerary{static_cast<int>(state)};
  Picoseconds end = start + price_in(state, schedule).time;
  if (changes_before(state, end)) {
    end = price_disturbed(schedule, start, itinerary);
    axes = ~0U;
  } else {
    step_bytes_.add(price_in(state, schedule).bytes);
  }
  if (state > 0 || !itinerary.changes.empty()) grant_.itineraries[step] = itinerary;
  for (int axis = 0; axis < kAxes; ++axis) {
    if ((axes >> axis & 1U) != 0) axis_free_[axis] = std::max(axis_free_[axis], end);
  }
  return end;
}

// The round in flight at a change ends only when the new tables are loaded and what it lost has
// been sent again. Further changes can fall into that time too.
Picoseconds Timeline::price_disturbed(const Schedule& schedule, Picoseconds start,
                                      Itinerary& itinerary) {
  const LinkModel model(hardware_.ici, schedule);
  size_t state = itinerary.first_state;
  Picoseconds time = start;
  for (int round = 0;; ++round) {
    LinkModel::Price rest = model.price(*routes_[state], round);
    const bool is_disturbed = changes_before(state, time + rest.time);
    if (is_disturbed)
      rest = model.price_within(*routes_[state], round, states_[state + 1].onset - time);
    step_bytes_.add(rest.bytes);
    time += rest.time;
    if (!is_disturbed) return time;

    round = rest.end_round;
    LinkModel::DisturbedRound in_flight;
    do {
      itinerary.changes.push_back(round);
      in_flight = model.price_round(round, itinerary.during(round, routes_));
      if (in_flight.times.size() == 2) time += in_flight.times.front();
      ++state;
      time = std::max(time, states_[state].usable) + in_flight.times.back();
      const auto cause =
          std::find_if(incidents_.rbegin(), incidents_.rend(), [&](const Incident& incident) {
            return incident.moment.time == states_[state].onset &&
                   incident.change.state == FaultState::Active;
          });
      if (cause != incidents_.rend()) cause->resent += in_flight.sent.back();
    } while (changes_before(state, time));
    step_bytes_.add(in_flight.bytes);
  }
}

LinkBytes Timeline::link_bytes() const {
  LinkBytes total = earlier_bytes_;
  total.add(step_bytes_, step_repeats_);
  return total;
}

}  // namespace podemu
