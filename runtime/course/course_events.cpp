#include "base/errors.h"
#include "base/text.h"
#include "ocs/pod/switchboard.h"
#include "runtime/course/course.h"

namespace podemu {

// The first of that kind, or of any but a stop. A hold comes last, so that it keeps nothing
// waiting.
const Entry* Course::due_event(std::optional<Entry::Kind> kind) const {
  const Entry* hold = nullptr;
  for (const Change& event : journal_.pending(Journal::Scope::Events)) {
    const Entry& entry = journal_.entry(event.id);
    const bool is_early =
        replay_ && replay_->until_entry == entry.id && now().time < replay_->until_time;
    if (!event.trigger.is_due(now()) || is_early) continue;
    if (kind ? entry.kind == kind : entry.kind < Entry::Kind::Hold) return &entry;
    if (!kind && entry.kind == Entry::Kind::Hold && hold == nullptr) hold = &entry;
  }
  return hold;
}

Course::Turn Course::begin_event(const Entry& entry) {
  const int id = entry.id;
  if (replay_ && replay_->is_known && replay_->until_entry == id) {
    rejoin();  // Faults that were withheld may be due first.
    return Turn::Busy;
  }
  if (entry.kind == Entry::Kind::Hold) {
    if (link() != nullptr && !replay_ && std::exchange(held_at_, id) != id) {
      announce();
      slowly([&] { link()->hold_at(id); });
    }
    if (link() != nullptr && !replay_ && link()->is_held() && !is_stopping_) return Turn::Held;
    journal_.amend(id).state = FaultState::Active;
    return Turn::Busy;
  }
  if (entry.kind == Entry::Kind::Rewire) {
    try {
      slowly([&] { job_.stage_for(*entry.topology); });
    } catch (const BadInput& error) {
      say("rewire", fmt::format("cannot take the shape {}: {}", entry.target, error.what()));
      journal_.amend(id).state = FaultState::Cancelled;
      return Turn::Busy;
    }
  }

  const Entry::Kind kind = entry.kind;
  if (replay_ && replay_->until_entry == id) end_replay();
  timeline_.begin_event(id);
  announce();
  if (kind == Entry::Kind::Rewire) {
    rewire(id);
    return Turn::Busy;
  }
  if (kind != Entry::Kind::Restart) {
    plan_move(id);
    save_checkpoint();
    timeline_.halt();
    return Turn::Busy;
  }
  Outage& outage = open_outage(id);
  outage.must_go_back = outage.needs_processes = true;
  const Finding silence{Finding::Kind::Silent};
  Response& response = timeline_.onset_of(id).response;
  response.noticed_by = silence.sensor();
  response.noticed_after = silence.delay(options_.hardware);
  timeline_.halt();
  timeline_.stand_still_until(now().time + response.noticed_after);
  return Turn::Busy;
}

// The checkpoint carries the state over, and keeps any later rollback on the new shape.
void Course::rewire(int id) {
  const Picoseconds since = now().time;
  torn_rewire_ = {id, now().step};
  if (!save_checkpoint()) return;
  torn_rewire_.reset();
  const std::shared_ptr<const Topology> topology = journal_.entry(id).topology;
  std::optional<std::string> refusal;
  if (values() != nullptr && now().step > 0 &&
      values()->find_checkpoint(now().step).value_or(Moment{}).step != now().step)
    refusal = "its checkpoint could not be saved";
  announce();
  if (!refusal && link() != nullptr) slowly([&] { refusal = link()->rewire(*topology); });
  Response& response = timeline_.onset_of(id).response;
  if (refusal) {
    response.note = "called off, since " + *refusal;
    journal_.amend(id).state = FaultState::Cancelled;
    return say("rewire", response.note);
  }
  const std::vector<CrossConnect> wanted = cross_connects(Footprint(topology));
  response.note =
      fmt::format("{} of {} changed", mirrors_to_move(cross_connects(journal_.footprint()), wanted),
                  counted(std::ssize(wanted), "cross-connect"));

  journal_.take_shape(topology);
  stage_ = called_ = job_.stage_for(*topology);
  Outage& outage = open_outage(id);
  outage.since = since;
  outage.must_go_back = outage.needs_chips = outage.is_planned = true;
  timeline_.halt();
  timeline_.halt_if_cut(now().time);
}

// Parking takes no emulated time, and leaves no trace in the journal.
void Course::unpark() {
  rejoin();
  end_replay();
  if (values()->restore(stage_, now().step) != now().step)
    throw JobFailure("the checkpoint at which the job was parked has gone");
  owes_a_step_ = true;
}

// The replay has passed all that the controller knows, so they are in touch again.
void Course::rejoin() {
  announce();
  replay_.value().is_known = false;
  link()->end_replay();
  link()->listen();
  if (!link()->site().is_complete()) return;
  journal_.stand_at(link()->site());
  // It may not have heard of the last rewiring.
  if (stage_ != job_.stage()) slowly([&] { link()->rewire(journal_.topology()); });
}

void Course::end_replay() {
  announce();
  replay_.reset();
  bytes_replayed_ = timeline_.link_bytes();
}

}  // namespace podemu
