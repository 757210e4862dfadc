#pragma once

#include <sys/types.h>

#include <filesystem>

#include "ocs/pod/pod_spec.h"

namespace podemu {

// A `podemu serve` that lasts as long as this, and whose state goes with it.
class OwnController {
 public:
  // Returns once it answers. Throws JobFailure.
  OwnController(const std::filesystem::path& podemu, const PodSpec& pod);
  ~OwnController();
  OwnController(const OwnController&) = delete;
  OwnController& operator=(const OwnController&) = delete;

  const std::filesystem::path& socket() const { return socket_; }

 private:
  std::filesystem::path folder_;
  std::filesystem::path socket_;
  pid_t process_ = 0;
};

}  // namespace podemu
