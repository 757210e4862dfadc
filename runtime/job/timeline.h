#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ocs/fault_book.h"
#include "runtime/exec/grant.h"
#include "runtime/job/step_pricer.h"

namespace podemu {

// A change of the fabric, and what it cost at once.
struct Incident {
  FaultChange change;
  Fault fault;
  int epoch = 0;
  Moment moment;
  Picoseconds pause;  // Of the ICI, for detection and new tables.
  Bytes resent;
};

// The one clock of a job. It prices a program's steps, fires the faults in its book as their time
// comes, and grants the chips a step at a time. `predict` is this alone. Nothing here depends on
// the host or on values.
class Timeline {
 public:
  // The arguments must outlive this.
  Timeline(StepPricer& pricer, FaultBook& faults);

  // Fires what is due between steps. Throws JobFailure if that cuts the slice, as advance may.
  void settle();
  // Prices the next step. Up to `most` - 1 steps after it come for free while nothing changes.
  // The grant holds for each of them, and is valid until the next call.
  const Grant& advance(int64_t most = 1);

  const Moment& now() const { return now_; }
  Picoseconds last_step_time() const { return step_time_; }
  const std::vector<Incident>& incidents() const { return incidents_; }
  // Of routes that are not what was asked for, each once.
  const std::vector<std::string>& notices() const { return notices_; }
  LinkBytes link_bytes() const;

  // A state of the fabric within the step in hand.
  struct State {
    Picoseconds onset;
    Picoseconds usable;  // When its tables are loaded.
    std::shared_ptr<const PricedFabric> fabric;
  };
  const std::vector<State>& states() const { return states_; }

 private:
  void price_step();
  Picoseconds price_collective(int step, Picoseconds ready);
  Picoseconds price_disturbed(int schedule, Picoseconds start, Itinerary& itinerary);
  Picoseconds resend(int schedule, int round, const Itinerary& itinerary);
  void count_bytes(int schedule, const Itinerary& itinerary);
  std::vector<Carriage> carriages(int schedule) const;
  LinkModel model_in(size_t state, int schedule) const;
  bool changes_before(size_t state, Picoseconds time);
  bool fire(Picoseconds time, const std::function<std::optional<FaultChange>()>& next);
  void add_state(Picoseconds onset, Picoseconds usable);

  StepPricer& pricer_;
  const LinkSpeed& speed_;
  const Executable& executable_;
  FaultBook& faults_;

  Moment now_;
  std::vector<State> states_;
  LinkQueues queues_;
  std::vector<Incident> incidents_;
  std::vector<std::string> notices_;

  // The step that was priced last.
  Grant grant_;
  Picoseconds step_time_;
  LinkBytes step_bytes_;
  bool step_can_repeat_ = false;
  int64_t step_repeats_ = 0;
  LinkBytes earlier_bytes_;
};

}  // namespace podemu
