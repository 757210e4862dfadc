#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/course/incident.h"
#include "runtime/course/step_pricer.h"
#include "runtime/exec/grant.h"

namespace podemu {

// The one clock of a job. It prices a program's steps, fires the faults in its journal as their
// time comes, and grants the chips a step at a time. It routes round dead links itself, and halts
// at a fault that takes more. Nothing here depends on the host, or on values but for the
// counts of ids that it is given.
class Timeline {
 public:
  // The arguments must outlive this.
  Timeline(StepPricer& pricer, Journal& journal, Recovery recovery = Recovery::Auto);

  // The steps that follow are of another program.
  void turn_to(StepPricer& pricer);
  // Fires the faults and repairs that are due between steps.
  void settle();
  // Prices the next step. Up to `most` - 1 steps after it come for free while nothing changes.
  // The grant holds for each of them, and is valid until the next call. None if it halts.
  // A step with a load of its own stands for no other.
  const Grant* advance(int64_t most = 1, std::shared_ptr<const StepLoad> load = nullptr);
  // For the single step that was just granted: when its first ops have all ended, if that is a
  // point within it at which something new can still take hold.
  std::optional<Picoseconds> point_after(int64_t ops) const;
  // Prices that step again, with the faults that have been given a time in it since.
  const Grant* advance_again();
  // Lets time pass without steps. Says whether all of it did before it halted.
  bool pass(Picoseconds duration);
  // How often, up to `most`, some steps and a pause fit before anything changes. It does them.
  int64_t repeat(int64_t steps, Picoseconds pause, int64_t most);
  // Notes that an event takes hold now.
  void begin_event(int id);

  // While it is halted, time passes only by these. During the first, further faults fire.
  bool is_halted() const { return is_halted_; }
  void halt() { is_halted_ = true; }
  // Says whether the slice is in two parts. Its dead links are then stoppers.
  bool halt_if_cut(Picoseconds time);
  void stand_still_until(Picoseconds time);
  void await_repairs_until(Picoseconds time);
  // The faults that it has halted for, since the last call.
  std::vector<int> take_stoppers() { return std::exchange(stoppers_, {}); }
  // On the fabric as the journal now has it, which must be in one part.
  void resume(StepPricer& pricer);
  void go_back_to(int64_t step) { now_.step = step; }

  const Moment& now() const { return now_; }
  Picoseconds last_step_time() const { return step_time_; }
  Picoseconds last_exchange_time() const { return exchange_time_; }
  // Null unless the last step had its own.
  const std::shared_ptr<const StepLoad>& own_load() const { return load_; }
  const StepLoad& last_load() const { return load_ ? *load_ : pricer_->typical_load(); }
  const std::vector<Incident>& incidents() const { return incidents_; }
  Incident& onset_of(int id);
  // Of routes that are not what was asked for, each once.
  const std::vector<std::string>& notices() const { return notices_; }
  LinkBytes link_bytes() const;
  const LinkBytes& step_bytes() const { return step_bytes_; }

  // A state of the hardware within the step in hand.
  struct State {
    Picoseconds onset;
    Picoseconds usable;  // When its tables are loaded.
    std::shared_ptr<const PricedFabric> fabric;
    double pace = 1;  // Of the slowest chip.
  };
  const std::vector<State>& states() const { return states_; }

 private:
  using Source = std::function<std::optional<Change>()>;

  // In timeline.cpp: the faults.
  Trigger exact(const Trigger& asked) const;
  bool fire(Picoseconds time, const Source& next);
  void fire_next_timed(Picoseconds onset);
  bool changes_before(size_t state, Picoseconds time);
  void add_state(Picoseconds onset, Picoseconds usable);
  int64_t quiet_rounds(int64_t steps, Picoseconds time, int64_t most) const;

  // In timeline_pricing.cpp: the step.
  const Grant* take_step();
  void price_step();
  Picoseconds price_kernel(Picoseconds work, Picoseconds time);
  Picoseconds price_collective(int step, Picoseconds ready);
  Picoseconds price_disturbed(int schedule, Picoseconds start, Itinerary& itinerary);
  Picoseconds resend(int schedule, int round, const Itinerary& itinerary);
  void count_bytes(int schedule, const Itinerary& itinerary);
  std::vector<Carriage> carriages(int schedule) const;
  LinkModel model_in(size_t state, int schedule) const;
  const Executable& executable() const { return pricer_->executable(); }
  const Schedule& schedule_at(int number) const { return *last_load().schedules[number]; }

  StepPricer* pricer_;
  const LinkSpeed& speed_;
  Journal& journal_;
  Recovery recovery_;

  Moment now_;
  Moment furthest_{-1};  // The first settling at the highest step so far.
  Picoseconds settled_at_;
  int last_settled_ = 0;  // The entry that changed last at that time.
  std::vector<State> states_;
  LinkQueues queues_;
  std::vector<Incident> incidents_;
  std::vector<std::string> notices_;
  bool is_halted_ = false;
  Picoseconds halt_time_;
  std::vector<int> stoppers_;

  // The step that was priced last.
  Grant grant_;
  std::shared_ptr<const StepLoad> load_;
  Picoseconds step_time_;
  Picoseconds exchange_time_;
  std::vector<Picoseconds> op_ends_;  // From its start.
  LinkBytes step_bytes_;
  bool step_can_repeat_ = false;
  int64_t step_repeats_ = 0;
  LinkBytes earlier_bytes_;
};

}  // namespace podemu
