#pragma once

#include <filesystem>
#include <functional>

#include "ocs/control/controller.h"

namespace podemu {

inline constexpr const char* kJobFile = "job.yaml";

// Compiles the job in a file without running it. Throws BadInput or JobFailure.
using Inspector = std::function<v1::Enrolment(const std::filesystem::path& job_file)>;

// Writes a job into a new folder under `jobs`, and submits it. A job is data: its processes get
// that file and no other argument, it can name no file but those that came with it, and nothing
// that it says becomes part of a path.
v1::JobStatus submit(const v1::JobSpec& spec, const std::filesystem::path& jobs,
                     const Inspector& inspect, Controller& controller);

}  // namespace podemu
