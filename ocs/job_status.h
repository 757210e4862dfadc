#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace podemu {

struct JobProgress {
  int64_t steps_done = 0;
  double emulated_seconds = 0;
  double step_seconds = 0;  // Of the last step.
  std::optional<double> loss;
};

struct FaultStatus {
  int id = 0;
  std::string target;
  std::string state;   // scheduled, active, healed or cancelled
  std::string onset;   // @step=3, @t=2ms, or empty if from the start
  std::string repair;  // Likewise; empty if it has none.
};

// What the controller knows of a job.
struct JobStatus {
  std::string name;
  std::string workload;
  std::string slice;
  int chips = 0;
  int processes = 0;
  std::optional<int64_t> steps;  // None if it runs until it is stopped.
  std::string state;             // starting, running, stopping or finished
  JobProgress progress;
  int epoch = 0;
  std::vector<FaultStatus> faults;
};

}  // namespace podemu
