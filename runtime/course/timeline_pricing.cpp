#include <algorithm>
#include <utility>

#include "ici/timing/progress.h"
#include "runtime/course/timeline.h"

namespace podemu {

void Timeline::price_step() {
  earlier_bytes_.add(step_bytes_, std::exchange(step_repeats_, 0));
  std::ranges::fill(step_bytes_.counts, 0);
  grant_ = {.traffics = load_ ? load_->traffics : Traffics()};
  step_can_repeat_ = !load_;

  op_ends_.clear();
  const auto noted = [&](Picoseconds end) {
    return now_.time + op_ends_.emplace_back(end - now_.time);
  };
  const auto [end, exchanging] = pricer_->end_of_step(
      last_load(), now_.time,
      [&](Picoseconds work, Picoseconds ready) { return noted(price_kernel(work, ready)); },
      [&](int step, Picoseconds ready) { return noted(price_collective(step, ready)); });
  while (changes_before(states_.size() - 1, end)) {
  }
  if (is_halted_) return;
  step_time_ = end - now_.time;
  exchange_time_ = exchanging;
  for (const State& state : states_) grant_.states.push_back(state.fabric->tables);
}

Picoseconds Timeline::price_kernel(Picoseconds work, Picoseconds time) {
  for (size_t state = 0;; ++state) {
    const double pace = states_[state].pace;
    const Picoseconds end = time + slowed(work, pace);
    if (work.count <= 0 || !changes_before(state, end)) return end;
    const Picoseconds onset = std::max(time, states_[state + 1].onset);
    work -= slowed(onset - time, 1 / pace);
    time = onset;
  }
}

Picoseconds Timeline::price_collective(int step, Picoseconds ready) {
  const int number = executable().steps[step].schedule_number;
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
  return {speed_, fabric.health, schedule_at(schedule), fabric.tables->carriage(schedule)};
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
  Progress progress(schedule_at(schedule));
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
        return incident.moment.time == states_[state].onset && incident.is_onset() &&
               incident.response.kind == "reroute";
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
  step_bytes_.add(model_in(state, schedule).price({round, schedule_at(schedule).rounds()}).bytes);
}

LinkBytes Timeline::link_bytes() const {
  LinkBytes total = earlier_bytes_;
  total.add(step_bytes_, step_repeats_);
  return total;
}

}  // namespace podemu
