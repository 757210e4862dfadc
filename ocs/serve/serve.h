#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "ocs/pod/pod_spec.h"
#include "ocs/rpc/address.h"

namespace podemu {

struct ServeOptions {
  std::filesystem::path folder;  // For its state and its jobs. By default `pod` under PODEMU_HOME.
  std::optional<PodSpec> pod;
  int most_processes = 128;
  std::filesystem::path hostfile;  // Absolute. Without one, jobs run on this host.
  std::optional<NetworkPort> port;
};

// Runs a standing controller until the process is interrupted. Throws BadInput.
void serve(const ServeOptions& options,
           const std::function<void(const std::filesystem::path& socket,
                                    const std::string& advice)>& on_listening);

}  // namespace podemu
