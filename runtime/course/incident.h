#pragma once

#include <optional>
#include <string>

#include "ocs/faults/journal.h"

namespace podemu {

// What noticed a fault, how soon, what was done, and what it cost.
struct Response {
  std::string_view kind = "none";  // Or reroute, reconfigure, standby, or an event's name.
  std::string noticed_by;          // Empty if it went unnoticed.
  std::string evidence;
  Picoseconds noticed_after;
  int64_t lost_steps = 0;
  Picoseconds downtime;               // Until the job stepped again.
  std::optional<int64_t> break_even;  // The most remaining steps for which staying is cheaper.
  std::string note;
};

// Something that took hold of a job: a fault, a repair or an event.
struct Incident {
  Change change;
  Entry::Kind kind = Entry::Kind::Fault;
  std::string target;
  int number = 0;  // Of the fault.
  int epoch = 0;
  Moment moment;
  Picoseconds pause;  // Of the ICI, for detection and new tables.
  Bytes resent;
  Response response;

  bool is_fault() const { return kind == Entry::Kind::Fault; }
  bool is_onset() const { return change.state == FaultState::Active; }
};

// A line each, for people.
std::string describe(const Incident& incident, bool with_number = true);
std::string describe_alarm(const Incident& incident);
std::string describe_cost(const Incident& incident);

}  // namespace podemu
