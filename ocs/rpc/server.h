#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "ocs/control/controller.h"

namespace podemu {

// Serves a controller over gRPC, with reflection and a health check, until it is destroyed.
class ControllerServer {
 public:
  using Submit = std::function<v1::JobStatus(const v1::JobSpec&)>;

  // Without `submit` it takes no jobs from operators.
  ControllerServer(Controller& controller, const std::filesystem::path& socket, Submit submit = {});
  ~ControllerServer();

 private:
  struct Running;
  std::unique_ptr<Running> running_;
};

}  // namespace podemu
