#pragma once

#include <filesystem>

#include "ocs/control/controller.h"

namespace podemu {

inline constexpr const char* kJobFile = "job.yaml";

// Writes a job into a new folder under `jobs`, and submits it. A job is data: its processes get
// that file, the controller's own `flags` and no other argument, it can name no file but those that
// came with it, and nothing that it says becomes part of a path. `podemu inspect` compiles it
// first, in a process of its own, so that no job can exhaust the controller.
v1::JobStatus submit(const v1::JobSpec& spec, const std::filesystem::path& jobs,
                     const std::vector<std::string>& flags, Controller& controller);

}  // namespace podemu
