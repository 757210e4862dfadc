#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ocs/faults/health.h"
#include "ocs/rpc/job_link.h"
#include "runtime/course/calls.h"
#include "runtime/course/timeline.h"
#include "runtime/course/values.h"
#include "runtime/job/job.h"

namespace podemu {

// A job's way from its first step to its last: checkpoints, alarms, recoveries and events, all on
// one timeline. `run` gives it values and `predict` none. It never blocks on other jobs, so one
// thread can take several courses in turn.
//
// A job that has run before first replays its journal without values, and so comes to the very
// state that it was in.
class Course {
 public:
  struct Parties {
    JobLink* link = nullptr;  // Without one, there is a spare for everything.
    Values* values = nullptr;
    bool counts_ids = false;  // Even without values. Otherwise all steps are then typical.
    Calls* calls = nullptr;   // Otherwise each step is one call of the job's own program.
  };
  // The arguments must outlive this.
  Course(const Job& job, Parties parties);
  Course(const Course&) = delete;
  Course& operator=(const Course&) = delete;

  enum class Turn : uint8_t {
    Stepped,
    Busy,     // With something else; ask again.
    Idle,     // Ready for a step, but none was allowed or is known.
    Held,     // Until the controller releases it.
    Queued,   // It has no chips, and has lost nothing.
    Waiting,  // For a spare or a repair.
    Done,
  };
  // Does the next thing. With values that is at most one step. Throws JobFailure if the job cannot
  // go on.
  Turn turn(int64_t most_steps);
  // It ends at the next point from which a replay could.
  void stop() { is_stopping_ = true; }

  const Timeline& timeline() const { return timeline_; }
  int64_t calls_done() const { return calls_done_; }
  // Of each of those on healthy chips, if they are a driver's.
  const std::vector<Picoseconds>& call_times() const { return useful_times_; }
  std::optional<double> loss() const { return loss_; }
  bool was_stopped() const { return stop_.has_value(); }
  // Whether its chips hold its state, which they do not if it was stopped while it had none.
  bool is_whole() const { return has_begun_ && !outage_ && !replay_ && !timeline_.is_halted(); }

  std::string describe_wait() const;
  // Of the steps that had values.
  LinkBytes bytes_computed() const;
  Report report() const;

 private:
  // The time from a halt to the next step.
  struct Outage {
    Picoseconds since;
    std::vector<int> causes;  // Entries.
    // The first of the latest causes. It carries the pins, but for the checkpoint, which the first
    // of all does.
    int lead = 0;
    Recovery recovery = Recovery::Reconfigure;
    std::set<int> slots;  // Cubes that it has yet to give up.
    std::set<ChipId> lost_chips;
    bool needs_chips = false;
    bool needs_processes = false;
    bool must_go_back = false;
    bool is_planned = false;
    bool is_leaving = false;  // Of its own accord, with all of its cubes.
    bool is_queued = false;   // It has done so.
    bool cut_a_step_short = false;
  };

  const Moment& now() const { return timeline_.now(); }
  int64_t last_step() const { return options_.steps.value_or(kMostSteps); }
  JobLink* link() const { return replay_ && replay_->is_known ? nullptr : parties_.link; }
  Values* values() const { return replay_ ? nullptr : parties_.values; }
  const Pins& pins(int id) const { return journal_.entry(id).pins; }
  bool has_next_call() const {
    return parties_.calls == nullptr || calls_done_ < parties_.calls->known();
  }
  int64_t first_call_of(int64_t step) const {
    return parties_.calls != nullptr ? parties_.calls->first_of(step) : step;
  }
  std::shared_ptr<const Holdings> holdings() const {
    return parties_.calls != nullptr ? parties_.calls->holdings_before(calls_done_)
                                     : stage_->holdings();
  }

  // In course.cpp: steps and checkpoints.
  Turn next_turn(int64_t most_steps);
  Turn begin();
  bool ends_here();
  bool awaits_its_driver() const;
  bool take_up_next_call();
  void step(int64_t most);
  std::shared_ptr<const StepLoad> feed();
  void compute(const Grant& grant, int64_t number);
  void count_steps(int64_t steps);
  Picoseconds healthy_step_time() const;
  bool save_checkpoint();
  void slowly(const std::function<void()>& work) const;
  void say(const char* kind, const std::string& text, std::optional<Moment> when = {});
  void announce();

  // In course_events.cpp.
  const Entry* due_event(std::optional<Entry::Kind> kind) const;
  Turn begin_event(const Entry& entry);
  void rewire(int id);
  void unpark();
  void rejoin();
  void end_replay();

  // In course_health.cpp: alarms, and whether to move.
  void examine(const std::vector<Fault>& faults, const Exercise& work);
  void look_at_links();
  void watch(int64_t steps, bool were_alike);
  int64_t steps_to_next_look() const;
  void weigh();

  // In course_recovery.cpp.
  Outage& open_outage(int cause);
  void plan_move(int event);
  bool obeys_a_move(bool has_chips);
  void absorb(const std::vector<int>& stoppers);
  bool give_up_cubes(bool only_if_spare);
  Turn recover();
  std::optional<Turn> await_chips();
  void come_back();
  int64_t go_back(int pinned);

  const Job& job_;
  const JobOptions& options_;
  Parties parties_;
  std::shared_ptr<Journal> shared_journal_;  // The link may outlive this, to tell of a failure.
  Journal& journal_;
  std::optional<JobLink::Replay> replay_;
  std::shared_ptr<const Stage> stage_;
  std::shared_ptr<const Stage> called_;  // That, or the stage of a driver's latest call.
  Timeline timeline_;
  int64_t calls_done_ = 0;
  Picoseconds open_step_time_;  // Of a driver's calls since a step ended.
  Picoseconds last_step_time_;

  bool has_begun_ = false;
  bool is_stopping_ = false;
  bool owes_a_step_ = false;
  std::optional<Picoseconds> stop_;
  int held_at_ = 0;
  int64_t checkpoint_ = 0;  // The step of the last.
  std::optional<Outage> outage_;
  std::optional<std::pair<int, int64_t>> torn_rewire_;  // Its entry and step.

  int looked_at_epoch_ = 0;
  int watched_epoch_ = 0;
  int64_t watched_steps_ = 0;
  bool must_weigh_ = false;
  std::set<int> declined_;  // Faults that it would have left, had there been a spare.

  TimeSpent spent_;
  std::vector<Picoseconds> useful_times_;  // By call, unless all are alike.
  EmbeddingFacts embeddings_;
  LinkBytes bytes_replayed_;
  std::optional<double> loss_;
  size_t announced_ = 0;
  size_t noticed_ = 0;
};

}  // namespace podemu
