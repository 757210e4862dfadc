#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jobs.pb.h"
#include "ocs/faults/journal.h"
#include "ocs/pod/switchboard.h"

namespace podemu {

struct PodFault {
  int id = 0;
  std::optional<Fault> fault;  // Once it is bound to a part.
  FaultState state = FaultState::Scheduled;
  bool is_known = false;  // The scheduler sees no others.
  int job = 0;            // On whose clock it fires, if any's.

  const Fault* if_active() const {
    return state == FaultState::Active && fault ? &*fault : nullptr;
  }
  bool is_over() const { return state == FaultState::Healed || state == FaultState::Cancelled; }
};

// Chips that a job holds, and the mirrors that are set for them.
struct Holding {
  Site site;
  std::vector<CrossConnect> connects;
};

struct JobRecord {
  JobRecord(v1::JobFacts facts, Topology topology);

  v1::JobFacts facts;
  Journal journal;
  Room room;
  Holding slice;
  Holding standby;  // No cubes if it has none.

  // The rest is not stored.
  Site promised;  // Chips that are being cleared for it.
  // From the clock, so that it also rises when the ledger is loaded again.
  int64_t revision = std::chrono::system_clock::now().time_since_epoch().count();
  std::vector<int64_t> entry_revisions;

  int id() const { return facts.id(); }
  const std::string& name() const { return facts.enrolment().name(); }
  int priority() const { return facts.enrolment().priority(); }
  bool has_ended() const { return !facts.outcome().empty(); }
  bool is_attached() const { return facts.lead() != 0; }
  bool is_placed() const { return slice.site.is_complete(); }
  // Also while it waits for a spare, since it must be able to give up its other cubes.
  bool needs_processes() const { return is_placed() || facts.is_recovering(); }
  bool is_going() const { return facts.is_leaving() || facts.is_stopping(); }
  Recovery recovery() const { return parse_recovery(facts.enrolment().recovery()); }
  int fault_id(const Entry& entry) const { return facts.fault_ids(entry.id - 1); }
  Footprint footprint() const { return {journal.footprint().shared_topology(), slice.site}; }
  // A spare for one of its cubes, or for the whole of a smaller slice.
  Footprint standby_footprint(const Site& site) const;
};

// The model database: all that the controller knows. It notes what has changed, for the store.
class Ledger {
 public:
  explicit Ledger(int cubes) : cubes_(cubes) {}

  int cubes() const { return cubes_; }
  Switchboard& board() { return board_; }
  const Switchboard& board() const { return board_; }

  const std::map<int, JobRecord>& jobs() const { return jobs_; }
  const std::set<int>& live_jobs() const { return live_; }
  const JobRecord& job(int id) const;
  JobRecord& amend_job(int id);
  // For what is not stored, or can be lost.
  JobRecord& touch_job(int id);
  JobRecord& add_job(JobRecord job);
  // The live one of that name, or else the last to end. Without a name, the only live one.
  const JobRecord& job_called(const std::string& name) const;
  // Gives back its chips.
  void end_job(int id, const std::string& outcome);
  void release(Holding& holding);
  // Adds to a job's journal.
  void order(int job, Entry entry, int fault_id = 0);

  const std::vector<PodFault>& faults() const { return faults_; }
  PodFault& amend_fault(int id);
  int add_fault(PodFault fault);
  std::vector<Fault> active_faults() const;

  const std::vector<Part>& drained() const { return drained_; }
  std::vector<Part>& amend_drained();

  const std::deque<v1::Event>& events() const { return events_; }
  int64_t last_event() const { return events_.empty() ? 0 : events_.back().id(); }
  void record(v1::Event event);
  void record(const std::string& kind, const std::string& text, int job = 0);

  struct Changes {
    std::set<int> jobs;
    std::set<int> faults;
    bool pod = false;
    size_t events = 0;  // The latest.

    bool is_empty() const { return jobs.empty() && faults.empty() && !pod && events == 0; }
  };
  const Changes& changes() const { return changes_; }
  // Also tells the jobs that have changed that there is news.
  void close_changes();

 private:
  int cubes_;
  Switchboard board_;
  std::map<int, JobRecord> jobs_;
  std::set<int> live_;
  std::vector<PodFault> faults_;
  std::vector<Part> drained_;
  std::deque<v1::Event> events_;
  Changes changes_;
};

inline constexpr size_t kEventsKept = 100'000;

}  // namespace podemu
