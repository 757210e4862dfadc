#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"

namespace podemu {

// A point in a job: `step` steps are done, and `time` has passed. A rollback lowers only the step.
struct Moment {
  int64_t step = 0;
  Picoseconds time;
};

// When something takes hold.
struct Trigger {
  enum class Kind : uint8_t { FromStart, Step, Time, Now };

  Kind kind = Kind::FromStart;
  Moment moment;  // Only the part that `kind` names counts.

  static Trigger at_step(int64_t step) { return {Kind::Step, {.step = step}}; }
  static Trigger at_time(Picoseconds time) { return {Kind::Time, {.time = time}}; }
  // Before the first step that has not begun.
  static Trigger now() { return {Kind::Now}; }
  bool is_due(const Moment& now) const;
};

std::string to_string(const Trigger& trigger);  // "", "@step=3", "@t=2500us" or "@now"

enum class Recovery : uint8_t { Auto, Reroute, Reconfigure, Standby };

std::string_view name(Recovery recovery);
Recovery parse_recovery(std::string_view text);  // Throws BadInput.

// What a recovery is held to. A run records here whatever it owed to other jobs or to its disk, so
// that a replay goes the same way without them.
struct Pins {
  std::optional<Recovery> recovery;
  std::optional<int64_t> checkpoint;  // The step to go back to.
  std::optional<Picoseconds> until;   // No spare is to be had before.
};

std::string to_string(const Pins& pins);  // @recovery=reroute@checkpoint=4@until=3s

// TARGET, TARGET@step=3 or TARGET@t=2.5ms, and then any pins.
struct Triggered {
  std::string target;  // In lower case.
  Trigger trigger;
  Pins pins;
};

Triggered parse_trigger(std::string_view text);  // Throws BadInput.

}  // namespace podemu
