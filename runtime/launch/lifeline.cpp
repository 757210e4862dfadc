#include "runtime/launch/lifeline.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

// The lead locks a file, and then writes to it. The kernel drops the lock however the lead ends.

namespace podemu {

constexpr const char* kVariable = "PODEMU_JOB_LIFELINE";

Lifeline::Lifeline() : file_(memfd_create("lifeline", MFD_CLOEXEC)) {}

std::string Lifeline::as_variable() const {
  return fmt::format("{}=/proc/{}/fd/{}", kVariable, getpid(), file_.number());
}

bool Lifeline::was_dropped() const {
  return std::filesystem::file_size(file_.path()) > 0 && try_lock(file_.path()).has_value();
}

bool Lifeline::take_up() {
  const char* path = std::getenv(kVariable);
  if (path == nullptr) return false;
  static const std::optional<Descriptor> held = try_lock(path);
  std::filesystem::resize_file(path, 1);
  return true;
}

}  // namespace podemu
