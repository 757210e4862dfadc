#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/units.h"

namespace podemu {

// A point in a job: `step` steps are done, and `time` has passed.
struct Moment {
  int64_t step = 0;
  Picoseconds time;
};

// When a fault or a repair takes hold.
struct Trigger {
  enum class Kind : uint8_t { FromStart, Step, Time };

  Kind kind = Kind::FromStart;
  Moment moment;  // Only the part that `kind` names counts.

  static Trigger at_step(int64_t step) { return {Kind::Step, {.step = step}}; }
  bool is_due(const Moment& now) const;
};

std::string to_string(const Trigger& trigger);  // "", "@step=3" or "@t=2500us"

// TARGET, TARGET@step=3 or TARGET@t=2.5ms.
struct Triggered {
  std::string target;  // In lower case.
  Trigger trigger;
};

Triggered parse_trigger(std::string_view text);  // Throws BadInput.

}  // namespace podemu
