#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/hlo/module.h"
#include "runtime/job/workload.h"
#include "runtime/workloads/hlo/signature.h"

namespace podemu {

struct HloConfig {
  std::vector<std::string>
      inputs;                    // Files with whole arrays, for the parameters in order. Or none.
  std::filesystem::path output;  // A folder for the results of the last step, if they are wanted.
  bool repeats = false;          // Whether the job may have a second step.
};

// A step is one call of the module. A result that takes over a parameter is that parameter in the
// next. Throws BadInput.
Workload hlo_workload(const Topology& topology, const hlo::Module& module, const HloConfig& config,
                      uint64_t seed);
// For a caller that has read the signature already, which takes a second file.
Workload hlo_workload(const Topology& topology, const hlo::Module& module,
                      const Signature& signature, const HloConfig& config, uint64_t seed);

// The standard slice with as many chips as the module has. Throws BadInput if there is none.
std::string usual_slice(const hlo::Module& module);

}  // namespace podemu
