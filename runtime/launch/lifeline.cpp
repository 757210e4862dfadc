#include "runtime/launch/lifeline.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

// The lead locks a file, and then writes its status there. The kernel drops the lock however the
// lead ends.

namespace podemu {

constexpr const char* kVariable = "PODEMU_JOB_LIFELINE";

Lifeline::Lifeline() : file_(memfd_create("lifeline", MFD_CLOEXEC)) {}

std::string Lifeline::as_variable() const {
  return fmt::format("{}=/proc/{}/fd/{}", kVariable, getpid(), file_.number());
}

bool Lifeline::was_taken_up() const { return std::filesystem::file_size(file_.path()) > 0; }

std::optional<int> Lifeline::end() const {
  if (!was_taken_up() || !try_lock(file_.path())) return std::nullopt;
  return static_cast<unsigned char>(map_file(file_.path())->front());
}

bool Lifeline::take_up() {
  const char* path = std::getenv(kVariable);
  if (path == nullptr) return false;
  static const std::optional<Descriptor> held = try_lock(path);
  static const auto note = [](int status) {
    const auto byte = static_cast<char>(status);
    return held && pwrite(held->number(), &byte, 1, 0) == 1;
  };
  if (note(1)) on_exit([](int status, void* /*unused*/) { note(status); }, nullptr);
  return true;
}

}  // namespace podemu
