#pragma once

#include <filesystem>
#include <string>

#include "ocs/pod/pod_spec.h"

namespace podemu {

PodSpec read_pod(const std::filesystem::path& file);  // Throws BadInput.
std::string pod_text(const PodSpec& pod);

}  // namespace podemu
