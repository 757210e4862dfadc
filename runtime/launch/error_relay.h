#pragma once

#include <string>

#include "base/files.h"

namespace podemu {

// Passes on what an mpirun of several hosts writes to its standard error.
class ErrorRelay {
 public:
  ErrorRelay();

  int input() const { return input_.number(); }
  // It never waits.
  void pass_on();
  // The first error that podemu itself wrote, up to its details.
  const std::string& complaint() const { return complaint_; }

 private:
  Descriptor input_;
  Descriptor output_;
  std::string unfinished_;
  std::string complaint_;
  int complaints_ = 0;
};

}  // namespace podemu
