#include "runtime/course/course.h"

#include <algorithm>

#include "base/errors.h"
#include "base/log.h"
#include "runtime/course/batch.h"

namespace podemu {
namespace {

using Scope = Journal::Scope;

JobFailure lost_history() {
  return JobFailure("the job's history does not lead to where it was; run it afresh");
}

// A step always follows a restore, so that the results of the last one exist.
std::optional<JobLink::Replay> attach(const Job& job, Course::Parties parties,
                                      const std::shared_ptr<Journal>& journal) {
  if (parties.link == nullptr) return std::nullopt;
  const int64_t last = job.options().steps.value_or(kMostSteps) - 1;
  if (parties.values == nullptr) return parties.link->attach(journal, {});
  const std::optional<Moment> checkpoint = parties.values->find_checkpoint(last);
  std::optional<JobLink::Replay> replay;
  parties.values->stay_in_touch_during([&] { replay = parties.link->attach(journal, checkpoint); });
  return replay;
}

}  // namespace

Course::Course(const Job& job, Parties parties)
    : job_(job),
      options_(job.options()),
      parties_(parties),
      shared_journal_(std::make_shared<Journal>(job.journal())),
      journal_(*shared_journal_),
      replay_(attach(job, parties, shared_journal_)),
      stage_(job.stage()),
      called_(stage_),
      timeline_([&] {
        slowly([&] { stage_->pricer().fabric({}); });
        return Timeline(stage_->pricer(), journal_, options_.recovery);
      }()),
      bytes_replayed_(job.topology()) {}

Course::Turn Course::turn(int64_t most_steps) {
  if (link() != nullptr) {
    link()->listen();
    is_stopping_ = is_stopping_ || link()->is_stopping();
  }
  const Turn turn = next_turn(replay_ ? kMostSteps : most_steps);
  announce();
  if (link() != nullptr) link()->tell();
  return turn == Turn::Stepped && replay_ ? Turn::Busy : turn;
}

Course::Turn Course::next_turn(int64_t most_steps) {
  if (!has_begun_) return begin();
  if (outage_) return recover();
  announce();
  if (!timeline_.is_halted()) {
    const Entry* restart = due_event(Entry::Kind::Restart);
    // The processes may be lost after the last step, and then nothing else is due any more.
    if (now().step >= last_step() && restart != nullptr) return begin_event(*restart);
    if (restart == nullptr && ends_here()) return Turn::Done;
    if (restart == nullptr && awaits_its_driver()) return Turn::Idle;
    const auto settle = [&] { timeline_.settle(); };
    journal_.due(now(), Scope::Faults) ? slowly(settle) : settle();
  }
  if (timeline_.is_halted()) {
    absorb(timeline_.take_stoppers());
    return Turn::Busy;
  }
  look_at_links();
  if (replay_ && replay_->parked_at == now().step && now().time >= replay_->until_time &&
      due_event(std::nullopt) == nullptr) {
    unpark();
    return Turn::Busy;
  }
  // The others need the values, which a job that has crashed lacks until it has restarted.
  const Entry* restart = due_event(Entry::Kind::Restart);
  if (restart != nullptr && restart->onset.kind == Trigger::Kind::Time)
    return begin_event(*restart);
  // They save a checkpoint, which stands for the start of a step.
  const Entry* event = calls_done_ == first_call_of(now().step) ? due_event(std::nullopt) : nullptr;
  if (event != nullptr) return begin_event(*event);
  if (torn_rewire_ && now().step >= torn_rewire_->second) {
    rewire(torn_rewire_->first);
    return Turn::Busy;
  }
  if (replay_ && !has_next_call()) throw lost_history();
  if (most_steps == 0 || !has_next_call()) return Turn::Idle;
  if (replay_ && replay_->parked_at > now().step) most_steps = *replay_->parked_at - now().step;
  announce();
  if (link() != nullptr && owes_a_step_) link()->tell();  // The step may be long.
  step(values() != nullptr || parties_.calls != nullptr ? 1 : most_steps);
  return Turn::Stepped;
}

Course::Turn Course::begin() {
  if (link() != nullptr) {
    if (!link()->site().is_complete()) return is_stopping_ ? Turn::Done : Turn::Queued;
    journal_.stand_at(link()->site());
  }
  if (values() != nullptr) values()->restore(stage_, 0);
  has_begun_ = true;
  return Turn::Busy;
}

// Whatever has just taken hold belongs to the step that follows it, so that step still runs.
bool Course::ends_here() {
  if (now().step >= last_step()) {
    if (replay_) throw lost_history();
    return true;
  }
  const bool may_end = !replay_ && (!owes_a_step_ || !has_next_call());
  if (may_end && (is_stopping_ || due_event(Entry::Kind::Stop) != nullptr)) stop_ = now().time;
  return stop_.has_value();
}

// What is planned for a step waits for that step, which the driver may never ask for.
bool Course::awaits_its_driver() const {
  return !replay_ && !has_next_call() &&
         std::ranges::none_of(journal_.pending(Scope::All), [](const Change& it) {
           return it.trigger.kind == Trigger::Kind::Now;
         });
}

// Says whether that call ends its step.
bool Course::take_up_next_call() {
  if (parties_.calls == nullptr) return true;
  Calls::Call call;
  // On another shape it may have to be compiled first.
  const auto look_up = [&] { call = parties_.calls->call(calls_done_, stage_); };
  stage_ == job_.stage() ? look_up() : slowly(look_up);
  if (std::exchange(called_, call.stage) != call.stage)
    slowly([&] { timeline_.turn_to(called_->pricer()); });
  return call.ends_step;
}

void Course::step(int64_t most) {
  const bool ends_step = take_up_next_call();
  const int64_t first = now().step;
  const int64_t every = options_.checkpoint_every.value_or(kMostSteps);
  const auto limit = [&] {
    const int64_t end = torn_rewire_ ? torn_rewire_->second : last_step();
    return std::min({most - (now().step - first), end - now().step, steps_to_next_look()});
  };
  const int epoch = journal_.epoch();
  const Grant* grant = nullptr;
  const std::shared_ptr<const StepLoad> load = feed();
  const auto advance = [&] {
    grant = timeline_.advance(std::min(limit(), every - first % every), load);
  };
  load || journal_.next_timed(Scope::Faults) ? slowly(advance) : advance();
  announce();
  if (grant != nullptr && values() != nullptr) compute(*grant, first);
  if (timeline_.is_halted()) {
    absorb(timeline_.take_stoppers());
    Outage& outage = outage_.value();
    outage.cut_a_step_short = true;
    // Without new chips there is no standby, and nothing else can undo half a step.
    outage.must_go_back = outage.must_go_back || outage.slots.empty();
    return;
  }
  const int64_t steps = now().step - first;
  count_steps(steps);
  open_step_time_ += timeline_.last_step_time();
  if (ends_step) last_step_time_ = std::exchange(open_step_time_, {});
  if (!ends_step) {
    timeline_.go_back_to(first);
    return watch(steps, journal_.epoch() == epoch);
  }
  // The run that is replayed here had a checkpoint, perhaps one that it saved as it was parked.
  const auto needs_it = [&](const Entry& it) {
    return it.state == FaultState::Scheduled && it.pins.checkpoint == now().step;
  };
  if (values() != nullptr && now().step % every != 0 &&
      std::ranges::any_of(journal_.entries(), needs_it))
    values()->save(now());

  if (now().step % every == 0 && now().step < last_step()) {
    const Picoseconds before = now().time;
    if (!save_checkpoint()) return;
    spent_.checkpoints += now().time - before;
    ++spent_.checkpoints_saved;
  }
  watch(steps, journal_.epoch() == epoch);
  if (outage_ || checkpoint_ != now().step || now().step % every != 0) return;
  announce();
  // Without values, whole rounds of steps and a checkpoint come for free too.
  const Picoseconds save = holdings()->times().save;
  const int64_t rounds = timeline_.repeat(every, save, (limit() - 1) / every);
  count_steps(rounds * every);
  watched_steps_ += rounds * every;
  checkpoint_ = now().step;
  spent_.checkpoints += save * rounds;
  spent_.checkpoints_saved += rounds;
}

// A replay needs the ids too, since the time follows from them.
std::shared_ptr<const StepLoad> Course::feed() {
  const bool has_lookups = !called_->step().lookups.empty();
  std::vector<IdCounts> counts;
  if (parties_.calls != nullptr) {
    if (has_lookups) slowly([&] { counts = parties_.calls->count_ids(calls_done_); });
  } else if (parties_.counts_ids) {
    counts = make_batch(stage_->workload(), stage_->step(), options_.hardware, now().step).counts;
  } else if ((has_lookups ? parties_.values : values()) != nullptr) {
    counts = parties_.values->feed(stage_, now().step);
  }
  return counts.empty() ? nullptr : called_->pricer().load_of(std::move(counts));
}

// A live fault need not wait for the end of a long step. It gets the time at which the ops that
// have been computed end, and from there on is like any timed one.
void Course::compute(const Grant& grant, int64_t number) {
  const auto live_changes = [&] {
    std::vector<Change> changes = journal_.pending(Scope::Faults);
    std::erase_if(changes, [](const Change& it) { return it.trigger.kind != Trigger::Kind::Now; });
    return changes;
  };
  bool is_too_late = false;
  const auto is_wanted = [&] {
    if (link() != nullptr) link()->listen();
    return !is_too_late && !live_changes().empty();
  };
  const auto give = [&](int64_t ops) {
    const std::optional<Picoseconds> point = timeline_.point_after(ops);
    // A standby needs the replicas as they were before the step.
    const bool may_need_replicas = options_.recovery == Recovery::Standby ||
                                   std::ranges::any_of(journal_.entries(), [](const Entry& it) {
                                     return it.pins.recovery == Recovery::Standby;
                                   });
    is_too_late = !point || (may_need_replicas && ops > called_->ops_before_update());
    if (is_too_late) return &grant;
    for (const Change& change : live_changes()) journal_.reschedule(change, *point);
    const Grant* rest = nullptr;
    slowly([&] { rest = timeline_.advance_again(); });
    announce();
    if (link() != nullptr) link()->tell();
    return rest;
  };
  loss_ = values()->step(grant, number, {is_wanted, give});
}

void Course::count_steps(int64_t steps) {
  if (steps == 0) return;
  owes_a_step_ = false;
  calls_done_ += steps;
  const Picoseconds healthy = healthy_step_time();
  spent_.useful += healthy * steps;
  if (timeline_.own_load() || parties_.calls != nullptr) useful_times_.push_back(healthy);
  if (parties_.calls != nullptr) return;
  embeddings_.add(stage_->step(), timeline_.last_load(), timeline_.last_step_time(),
                  timeline_.last_exchange_time(), steps);
}

// A job to which nothing has happened need not price its step a second time.
Picoseconds Course::healthy_step_time() const {
  if (timeline_.incidents().empty()) return timeline_.last_step_time();
  if (!timeline_.own_load()) return called_->healthy_step_time();
  StepPricer& pricer = called_->pricer();
  Picoseconds time;
  slowly([&] { time = pricer.steady_step_time(*pricer.fabric({}, timeline_.own_load())); });
  return time;
}

// Says whether the job got through it. The disk's own failures show when it is read.
bool Course::save_checkpoint() {
  bool has_passed = false;
  slowly([&] { has_passed = timeline_.pass(holdings()->times().save); });
  if (!has_passed) {
    announce();
    say("checkpoint",
        fmt::format("the checkpoint of step {} is torn, and does not count", now().step));
    return false;
  }
  checkpoint_ = now().step;
  if (values() != nullptr) values()->save(now());
  return true;
}

void Course::slowly(const std::function<void()>& work) const {
  parties_.values != nullptr ? parties_.values->stay_in_touch_during(work) : work();
}

void Course::say(const char* kind, const std::string& text, std::optional<Moment> when) {
  if (values() != nullptr) log_line(text);
  if (link() != nullptr) link()->note(kind, text, when.value_or(now()));
}

void Course::announce() {
  while (announced_ < timeline_.incidents().size()) {
    const Incident& incident = timeline_.incidents()[announced_++];
    const char* kind = incident.is_onset() ? "fault" : "heal";
    // The pod has numbers of its own for faults.
    say(incident.is_fault() ? kind : name(incident.kind).data(), describe(incident, false),
        incident.moment);
    owes_a_step_ = true;
  }
  while (noticed_ < timeline_.notices().size()) say("warning", timeline_.notices()[noticed_++]);
  if (values() != nullptr) {
    for (const std::string& remark : values()->take_remarks()) say("warning", remark);
  }
  if (link() != nullptr && has_begun_) link()->move_to({now(), last_step_time_, loss_});
}

LinkBytes Course::bytes_computed() const {
  LinkBytes bytes = timeline_.link_bytes();
  bytes.add(bytes_replayed_, -1);
  return bytes;
}

}  // namespace podemu
