#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ocs/faults/fault.h"
#include "ocs/faults/trigger.h"

namespace podemu {

enum class FaultState : uint8_t { Scheduled, Active, Healed, Cancelled };

std::string_view name(FaultState state);

// A fault of a job, or an event that was ordered for it.
struct Entry {
  enum class Kind : uint8_t {
    Fault,
    Rewire,
    Move,     // To other chips, by way of a checkpoint.
    Preempt,  // The same, for a job of higher priority.
    Restart,  // Of its processes, from a checkpoint.
    Hold,     // Until it is released. This takes no emulated time, and leaves no trace.
    Stop,
  };

  int id = 0;  // From 1, in the order given.
  Kind kind = Kind::Fault;
  // A fault's spelling, which once it has fired is in the job's coordinates. A rewiring's slice.
  std::string target;
  Trigger onset;  // Once it has fired, this is when it did. So is `repair`.
  std::optional<Trigger> repair;
  Pins pins;
  FaultState state = FaultState::Scheduled;
  std::shared_ptr<const Topology> topology;  // Of a rewiring.

  std::optional<Fault> physical;  // What it was bound to when it fired.
  std::optional<Fault> own;  // The same on the job's own footprint, while the job has the part.
  bool is_foreign = false;   // The part was never the job's.
  bool is_found = false;     // From its symptoms.

  bool is_fault() const { return kind == Kind::Fault; }
  bool has_fired() const { return state == FaultState::Active || state == FaultState::Healed; }
  bool is_over() const { return state == FaultState::Healed || state == FaultState::Cancelled; }
  bool afflicts() const { return state == FaultState::Active && own; }
};

std::string_view name(Entry::Kind kind);

// An entry passes to `state`.
struct Change {
  int id = 0;
  FaultState state = FaultState::Active;
  Trigger trigger;
};

// A flag, without its dashes, and its value.
struct Setting {
  std::string key;
  std::string value;

  bool operator==(const Setting&) const = default;
};

// All that happens to a job from outside: what is still to come, and exactly when the rest came.
// With the job's flags it determines the job's report.
//
// The controller and the job's lead each keep one. The controller adds entries and repairs; the
// lead says when they took hold. Each sends the other the entries that it has changed.
class Journal {
 public:
  explicit Journal(Topology topology);

  // These take users' text, throw BadInput and then change nothing, and return the entry's id.
  int fail(std::string_view text);
  // A fault or an id, and perhaps a trigger. It replaces a repair that is still to come.
  int heal(std::string_view text);
  int plan(std::string_view event);  // preempt@step=3
  // `target` says for a replay where `topology` came from.
  int rewire(std::string target, Topology topology, const Triggered& when);

  int add(Entry entry);
  // For a lead: takes a new entry from the controller, or the repair of one that it has.
  void adopt(Entry order);
  // The only fault that is still to heal, of those with this spelling. Throws BadInput.
  int find_unhealed(std::string_view target) const;

  const std::vector<Entry>& entries() const { return entries_; }
  const Entry& entry(int id) const { return entries_.at(id - 1); }
  Entry& amend(int id);
  std::set<int> take_amended() { return std::exchange(amended_, {}); }

  // The slice at the start of a pod of its own.
  const Footprint& footprint() const { return own_; }
  const Topology& topology() const { return own_.topology(); }
  // Faults that fire from now on are bound to the parts here.
  void stand_at(Site site) { site_ = std::move(site); }
  // Faults stay with their parts.
  void take_shape(const std::shared_ptr<const Topology>& topology);
  // The job gives up these of its cubes, and with them their faults.
  void leave(const std::set<int>& slots);

  enum class Scope : uint8_t { Faults, Repairs, Events, All };
  std::vector<Change> pending(Scope scope) const;
  std::optional<Change> due(const Moment& now, Scope scope) const;
  std::optional<Change> next_timed(Scope scope) const;
  void reschedule(const Change& change, Picoseconds time);
  // A fault that cannot be bound, since a rewiring has taken its target away, is cancelled.
  void apply(const Change& change);

  std::vector<Fault> afflictions() const;
  // How often they have changed.
  int epoch() const { return epoch_; }

  // For reports, which count a job's own faults alone.
  int number_of(int id) const;
  // The flags that give all that has happened again.
  std::vector<Setting> history() const;

 private:
  std::string canonical(const std::string& target) const;
  bool bind(Entry& entry) const;

  Footprint own_;
  Site site_;
  std::vector<Entry> entries_;
  std::set<int> amended_;
  int epoch_ = 0;
};

// A rewiring as users write it: 4x4x8-twisted@step=3, or 4x4x8=wiring.csv@t=2s.
struct RewireSpelling {
  explicit RewireSpelling(std::string_view text);  // Throws BadInput.

  Topology topology() const;  // Likewise.
  std::string target() const { return file.empty() ? slice : slice + "=" + file; }

  std::string slice;
  std::string file;
  Triggered when;
};

std::string to_string(const RewireSpelling& spelling);

}  // namespace podemu
