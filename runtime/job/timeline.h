#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "ici/link_model.h"
#include "ocs/fault_book.h"
#include "runtime/compile/executable.h"
#include "runtime/exec/grant.h"

namespace podemu {

// A change of the fabric, and what it cost at once.
struct Incident {
  FaultChange change;
  Link link;
  int epoch = 0;
  Moment moment;
  Picoseconds pause;  // Of the ICI, for detection and new tables.
  Bytes resent;
};

// The one clock of a job. It prices a program's steps, fires the faults in its book as their time
// comes, and grants the chips a step at a time. `predict` is this alone. Nothing here depends on
// the host or on values.
//
// All chips run the same steps and meet in each collective, so one chip's state stands for all: a
// clock for its TensorCores, and one for the links along each axis.
class Timeline {
 public:
  // The arguments must outlive this.
  Timeline(const Hardware& hardware, const Executable& executable, FaultBook& faults);

  // Fires what is due between steps. Throws JobFailure if that cuts the slice, as advance may.
  void settle();
  // Prices the next step. Up to `most` - 1 steps after it come for free while nothing changes.
  // The grant holds for each of them, and is valid until the next call.
  const Grant& advance(int64_t most = 1);

  const Moment& now() const { return now_; }
  Picoseconds last_step_time() const { return step_time_; }
  const std::vector<Incident>& incidents() const { return incidents_; }
  LinkBytes link_bytes() const;

 private:
  // A state of the fabric within the step in hand.
  struct State {
    Picoseconds onset;
    Picoseconds usable;  // When its tables are loaded.
    std::map<const Schedule*, LinkModel::Price> prices;
  };

  void price_step();
  Picoseconds price_collective(int step, Picoseconds ready);
  Picoseconds price_disturbed(const Schedule& schedule, Picoseconds start, Itinerary& itinerary);
  const LinkModel::Price& price_in(size_t state, const Schedule& schedule);
  bool changes_before(size_t state, Picoseconds time);
  bool fire(Picoseconds time, const std::function<std::optional<FaultChange>()>& next);
  void add_state(Picoseconds onset, Picoseconds usable);
  void keep_last_state();

  const Hardware& hardware_;
  const Executable& executable_;
  FaultBook& faults_;
  std::vector<Picoseconds> kernel_times_;  // By step.

  Moment now_;
  std::vector<State> states_;
  std::vector<std::shared_ptr<const Routes>> routes_;  // By state.
  std::array<Picoseconds, kAxes> axis_free_{};
  std::vector<Incident> incidents_;

  // The step that was priced last.
  Grant grant_;
  Picoseconds step_time_;
  LinkBytes step_bytes_;
  bool step_can_repeat_ = false;
  int64_t step_repeats_ = 0;
  LinkBytes earlier_bytes_;
};

}  // namespace podemu
