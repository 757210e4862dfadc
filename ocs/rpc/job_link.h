#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ocs/faults/journal.h"

namespace podemu {

class JobChannel;

struct Position {
  Moment now;
  Picoseconds step_time;
  std::optional<double> loss;
};

// A lead's dealings with its controller. They keep the job's journal in step with the controller's.
// Only the calls that ask for something wait; they throw JobFailure if no answer comes.
class JobLink {
 public:
  explicit JobLink(std::unique_ptr<JobChannel> channel);
  ~JobLink();

  // What a job that has run before must replay without values. It ends at an event of the journal,
  // or else where the job gave up its chips or was parked.
  struct Replay {
    int until_entry = 0;
    Picoseconds until_time;
    std::optional<int64_t> parked_at;  // A step.
    bool is_known = false;             // To the controller, which then must not hear of it again.
  };
  // The journal gets the controller's entries. Until the replay is over, it
  // lacks those that have yet to fire. `checkpoint` is the newest that the job could go on from.
  std::optional<Replay> attach(std::shared_ptr<Journal> shared,
                               const std::optional<Moment>& checkpoint);
  void end_replay();

  // Takes in new entries and repairs, and what else the controller has decided.
  void listen();

  const Site& site() const { return site_; }
  bool took_standby() const;
  bool is_stopping() const;
  bool is_held() const;
  bool should_park() const;
  std::chrono::nanoseconds silence() const;

  // Both go with the next call below.
  void note(std::string kind, std::string text, const Moment& when);
  void move_to(const Position& position) { position_ = position; }

  // Sends those and the journal's changes.
  void tell();
  // The same, and it waits for the answer. Gives the reason if the last request was refused.
  std::optional<std::string> ask();
  struct Vacating {
    std::set<int> slots;
    bool wants_standby = false;
    bool only_if_spare = false;
    bool is_planned = false;
  };
  // These two give the reason if they are refused.
  std::optional<std::string> vacate(const Vacating& request);
  std::optional<std::string> rewire(const Topology& topology);
  void hold_at(int entry);
  void leave();
  void park(bool has_saved);
  void end(const std::string& report, const std::vector<Setting>& history,
           const std::string& error);

 private:
  struct Messages;

  std::unique_ptr<JobChannel> channel_;
  std::unique_ptr<Messages> messages_;
  std::shared_ptr<Journal> journal_;
  Site site_;
  std::optional<Position> position_;
  std::vector<Entry> withheld_;  // As the controller has them, during a replay.
  bool is_replaying_ = false;
};

}  // namespace podemu
