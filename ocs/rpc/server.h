#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "ocs/control/controller.h"
#include "ocs/rpc/address.h"

namespace podemu {

// Serves a controller over gRPC, with reflection and a health check, until it is destroyed.
class ControllerServer {
 public:
  using Submit = std::function<v1::JobStatus(const v1::JobSpec&)>;

  // Without `submit` it takes no jobs from operators. `port` asks for TLS and the user's token.
  ControllerServer(Controller& controller, const std::filesystem::path& socket,
                   const std::optional<NetworkPort>& port, Submit submit = {});
  ~ControllerServer();

  // HOST:PORT. Empty without a port.
  const std::string& network_address() const;

 private:
  struct Running;
  std::unique_ptr<Running> running_;
};

}  // namespace podemu
