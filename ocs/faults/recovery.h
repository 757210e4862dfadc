#pragma once

#include <optional>

#include "chip/hardware.h"
#include "ocs/faults/fault.h"
#include "ocs/faults/trigger.h"

// Which recovery a fault gets, and what each takes.

namespace podemu {

// What is done at once about a fault, if `asked` is the job's recovery or the fault's own.
// Rerouting here means going on with the same chips; `auto` may still move later, once it has seen
// the cost.
Recovery first_response(const Fault& fault, Recovery asked);

// What a job must move to be saved or restored.
struct StateSize {
  Bytes whole;  // Without replicas.
  Bytes on_a_chip;
  int chips = 1;
};

struct RecoveryTimes {
  RecoveryTimes(const Hardware& hardware, const StateSize& state);

  Picoseconds save;
  Picoseconds restore;
  Picoseconds wiring;    // New mirrors, preflight and new tables.
  Picoseconds start;     // Of the job's processes.
  Picoseconds takeover;  // By a standby: mirrors, tables, and the state from other hosts.

  struct Needs {
    bool new_chips = true;
    bool new_processes = true;
    bool from_checkpoint = true;
  };
  // To a checkpoint or to the start. With all three needs, it is reconfiguring.
  Picoseconds going_back(const Needs& needs) const {
    return (needs.new_chips ? wiring : Picoseconds{}) +
           (needs.new_processes ? start : Picoseconds{}) +
           (needs.from_checkpoint ? restore : Picoseconds{});
  }
};

// The most steps for which staying costs no more than a move. None if staying costs nothing.
std::optional<int64_t> break_even(Picoseconds move, Picoseconds tax_on_a_step);

}  // namespace podemu
