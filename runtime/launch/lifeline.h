#pragma once

#include <string>

#include "base/files.h"

namespace podemu {

// Tells a launcher that the lead on its host has ended. mpirun would not say so while it waits for
// a host that has been cut off.
class Lifeline {
 public:
  Lifeline();

  // NAME=VALUE, for the lead's environment.
  std::string as_variable() const;
  bool was_taken_up() const;
  // Once the lead has ended: its exit status, or 1 if it had none.
  std::optional<int> end() const;

  // For the lead, which keeps it until it ends. Says whether it was given one.
  static bool take_up();

 private:
  Descriptor file_;
};

}  // namespace podemu
