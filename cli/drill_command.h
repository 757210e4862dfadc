#pragma once

#include <optional>
#include <string>

#include "ocs/rpc/clients.h"

namespace podemu {

// podctl drill FILE. It starts a controller if there is none, or if the drill has a pod of its own.
// Returns the exit status.
int run_drill(const std::string& file, const std::optional<ControllerClient>& standing, bool json);

}  // namespace podemu
