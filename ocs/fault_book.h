#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ocs/fault.h"
#include "ocs/trigger.h"

namespace podemu {

enum class FaultState : uint8_t { Scheduled, Active, Healed, Cancelled };

std::string_view name(FaultState state);

struct FaultRecord {
  int id = 0;  // From 1, in the order given.
  Fault fault;
  Trigger onset;  // Once it has fired, this is when it did. So is `repair`.
  std::optional<Trigger> repair;
  FaultState state = FaultState::Scheduled;

  bool is_over() const { return state == FaultState::Healed || state == FaultState::Cancelled; }
};

// A fault passes to `state`. Each change but a cancellation starts a new epoch of the fabric.
struct FaultChange {
  int id = 0;
  FaultState state = FaultState::Active;
  Trigger trigger;  // The exact point, for a replay.
};

// An instruction from the controller to a job.
struct Order {
  enum class Kind : uint8_t { Fail, Heal, Stop };

  Kind kind = Kind::Stop;
  std::string fault;
};

// A job's faults and the numbered epochs of the fabric that follow from them.
//
// The controller and the job's timeline each keep one. The controller decides what fails, and sends
// orders; the timeline decides when, and sends changes back. So both hold the same history.
class FaultBook {
 public:
  // `topology` must outlive this.
  explicit FaultBook(const Topology& topology) : topology_(&topology) {}

  // These take users' text, throw BadInput and then change nothing, and return the fault's id.
  int fail(std::string_view text);
  // A fault or an id, and perhaps a trigger. It replaces a repair that is still to come.
  int heal(std::string_view text);
  void obey(const Order& order);

  // The next change that is due between steps.
  std::optional<FaultChange> due(const Moment& now) const;
  // The next change that waits for a time, and the first step that one waits for.
  std::optional<FaultChange> next_timed() const;
  std::optional<int64_t> next_step() const;
  void apply(const FaultChange& change);

  const Topology& topology() const { return *topology_; }
  const std::vector<FaultRecord>& records() const { return records_; }
  const FaultRecord& record(int id) const { return records_.at(id - 1); }
  int epoch() const { return epoch_; }
  // As the active faults leave the links.
  LinkHealth health() const;
  // If they leave the slice in two parts, says which faults and chips.
  std::optional<std::string> describe_cut() const;

  // Flags that give this history again: --fault ... --heal ...
  std::vector<std::string> replay_flags() const;

 private:
  std::vector<FaultChange> pending() const;
  int find_unhealed(std::string_view target) const;

  const Topology* topology_;
  std::vector<FaultRecord> records_;
  int epoch_ = 0;
};

}  // namespace podemu
