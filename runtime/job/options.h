#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "chip/hardware.h"
#include "ici/routing/router.h"
#include "ocs/faults/trigger.h"
#include "ocs/pod/pod_spec.h"
#include "runtime/job/workload.h"

namespace podemu {

inline constexpr int64_t kMostSteps = 1'000'000'000'000;

// All that a job's report depends on, besides its workload and slice.
struct JobOptions {
  std::optional<int64_t> steps = 1;  // None: until it is stopped.
  Precision precision = Precision::Default;
  Hardware hardware;
  std::vector<std::string> faults;  // link:1,0,0:+y@step=3
  std::vector<std::string> heals;   // link:1,0,0:+y@step=5
  Routing routing;
  Algorithm algorithm = Algorithm::Auto;  // For all reducing and gathering collectives.

  Recovery recovery = Recovery::Auto;
  std::optional<int64_t> checkpoint_every;  // Steps.
  std::vector<std::string> rewires;         // 4x4x8-twisted@step=3
  std::vector<std::string> events;          // preempt@step=3
  PodSpec pod;                              // Where it runs, unless it joins a controller.
  // Makes the workload for a rewired slice. Without this, the chips keep their programs.
  std::function<Workload(const Topology&)> rebuild;
};

}  // namespace podemu
