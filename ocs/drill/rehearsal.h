#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ocs/drill/drill.h"
#include "ocs/rpc/clients.h"

namespace podemu {

struct DrillOutcome {
  std::vector<Verdict> verdicts;
  std::map<std::string, std::string> reports;  // By job, as JSON.

  bool has_passed() const;
};

// Plays a drill on a standing controller, and shows the pod's events as they come. However it ends,
// an interrupt included, it leaves none of its jobs, faults or drains behind. Throws BadInput if
// the controller refuses a job.
DrillOutcome rehearse(const Drill& drill, const ControllerClient& controller,
                      const std::function<void(const v1::Event&)>& show);

}  // namespace podemu
