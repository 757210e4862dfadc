#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "runtime/course/course.h"

namespace podemu {

// The findings come from the counters alone. Which faults they belong to is only for the record,
// and for telling which end of a cable is the sick one, as a loopback test would.
void Course::examine(const std::vector<Fault>& faults, const Exercise& work) {
  const Footprint& slice = journal_.footprint();
  const Hardware& hardware = options_.hardware;
  const std::vector<Finding> findings =
      diagnose(observe(faults, slice, work, hardware.ici), slice, hardware);
  for (const Entry& entry : journal_.entries()) {
    if (entry.is_found || !entry.own || (!entry.afflicts() && entry.own->only_slows())) continue;
    const auto is_symptom = [&](const Finding& it) { return it.points_to(*entry.own, slice); };
    const auto first = std::ranges::find_if(findings, is_symptom);
    if (first == findings.end()) continue;
    // A cable is reported from both of its ends.
    const int64_t others = std::ranges::count_if(findings, is_symptom) /
                               (first->part.kind == Part::Kind::Cable ? 2 : 1) -
                           1;
    journal_.amend(entry.id).is_found = true;
    must_weigh_ = true;
    Incident& incident = timeline_.onset_of(entry.id);
    Response& response = incident.response;
    response.noticed_by = first->sensor();
    response.evidence = fmt::format("{} {}{}", describe(first->part, slice), first->evidence,
                                    others > 0 ? fmt::format(", as did {} more", others) : "");
    response.noticed_after =
        entry.own->only_slows() ? now().time - incident.moment.time : first->delay(hardware);
    say("alarm", describe_alarm(incident),
        Moment{now().step, incident.moment.time + response.noticed_after});
  }
}

void Course::look_at_links() {
  if (std::exchange(looked_at_epoch_, journal_.epoch()) == journal_.epoch()) return;
  announce();
  // The link layer also sees a link that is back already.
  std::vector<Fault> faults;
  for (const Entry& entry : journal_.entries()) {
    if (entry.own && entry.own->kills_links() && !entry.is_found) faults.push_back(*entry.own);
  }
  if (!faults.empty()) examine(faults, {});
}

// Counters are cleared when the hardware changes, and read after 1, 2, 4, 8... steps, so that a
// faint symptom shows in time. With no fault left to find, they would show nothing new.
int64_t Course::steps_to_next_look() const {
  if (watched_epoch_ != journal_.epoch() || watched_steps_ == 0) return 1;
  const auto is_hidden = [](const Entry& entry) { return entry.afflicts() && !entry.is_found; };
  if (std::ranges::none_of(journal_.entries(), is_hidden)) return kMostSteps;
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(watched_steps_ + 1)) - watched_steps_;
}

void Course::watch(int64_t steps, bool were_alike) {
  look_at_links();
  if (std::exchange(watched_epoch_, journal_.epoch()) != journal_.epoch()) {
    watched_steps_ = 0;
    must_weigh_ = true;
  }
  // A driver's call may do nothing but end a step.
  if (!were_alike || (parties_.calls != nullptr && called_ == stage_)) return;
  const bool is_time = steps == steps_to_next_look();
  watched_steps_ += steps;
  if (!is_time || journal_.afflictions().empty()) return;
  Exercise work{called_->pricer().compute_time() * watched_steps_, LinkBytes(journal_.topology())};
  work.bytes.add(timeline_.step_bytes(), watched_steps_);
  examine(journal_.afflictions(), work);
  if (std::exchange(must_weigh_, false)) weigh();
}

// Compares the tax that the known faults put on each step with the price of leaving them. An
// endless job counts on as many steps again as it has done.
void Course::weigh() {
  std::vector<int> suspects;
  std::vector<std::string> names;
  std::set<int> slots;
  Recovery asked = options_.recovery;
  bool is_refused = false;
  for (const Entry& entry : journal_.entries()) {
    if (!entry.afflicts() || !entry.is_found || !entry.own || !entry.own->part.is_in_cube() ||
        declined_.contains(entry.id))
      continue;
    suspects.push_back(entry.id);
    names.push_back(entry.target);
    slots.insert(entry.own->part.chip.cube);
    const Recovery pinned = entry.pins.recovery.value_or(Recovery::Auto);
    is_refused = is_refused || pinned == Recovery::Reroute;
    if (pinned >= Recovery::Reconfigure) asked = pinned;
  }
  if (suspects.empty()) return;

  const Footprint& slice = journal_.footprint();
  const auto step_time_with = [&](const std::vector<Fault>& faults) {
    StepPricer& pricer = called_->pricer();
    return pricer.steady_step_time(*pricer.fabric(link_health(faults, slice)),
                                   std::ranges::min(chip_speeds(faults, slice)));
  };
  std::vector<Fault> faults = journal_.afflictions();
  const Picoseconds staying = step_time_with(faults);
  std::erase_if(faults, [&](const Fault& fault) {
    return fault.part.is_in_cube() && slots.contains(fault.part.chip.cube);
  });
  Picoseconds elsewhere;
  slowly([&] { elsewhere = step_time_with(faults); });
  const Picoseconds price = holdings()->times().going_back({.from_checkpoint = checkpoint_ > 0}) +
                            elsewhere * (now().step - checkpoint_);
  const std::optional<int64_t> even = break_even(price, staying - elsewhere);
  for (const int id : suspects) timeline_.onset_of(id).response.break_even = even;

  const int64_t left = options_.steps ? last_step() - now().step : now().step;
  const bool moves = left > 0 && (asked >= Recovery::Reconfigure ||
                                  (asked == Recovery::Auto && even && left > *even));
  say("decision",
      fmt::format("{}: staying costs {} a step and moving {}{}; with {} {}, it {}",
                  fmt::join(names, " and "), to_string(std::max(staying - elsewhere, {})),
                  to_string(price), even ? ", so they break even at " + counted(*even, "step") : "",
                  counted(left, "step"), options_.steps ? "left" : "assumed to be left",
                  moves && !is_refused ? "moves" : "stays"));
  if (!moves) return;
  if (!is_refused) {
    Outage& outage = open_outage(suspects.front());
    outage.causes = suspects;
    outage.slots = slots;
    outage.recovery = asked == Recovery::Standby ? asked : Recovery::Reconfigure;
    if (give_up_cubes(true)) return timeline_.halt();
    outage_.reset();
    say("decision", "no spare is free, so it stays after all");
  }
  for (const int id : suspects) {
    if (!is_refused) journal_.amend(id).pins.recovery = Recovery::Reroute;
    if (pins(id).recovery == Recovery::Reroute) declined_.insert(id);
  }
}

}  // namespace podemu
