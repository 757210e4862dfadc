#pragma once

#include <memory>
#include <string>

#include "ocs/controller.h"

namespace podemu {

// Serves a controller over gRPC, on a socket that only this user can reach, until it is destroyed.
class ControllerServer {
 public:
  explicit ControllerServer(Controller& controller);
  ~ControllerServer();

  // Its name among the Endpoints.
  const std::string& endpoint() const { return endpoint_; }

 private:
  struct Running;
  std::string endpoint_;
  std::unique_ptr<Running> running_;
};

}  // namespace podemu
