#include "base/home.h"

#include <cstdlib>

namespace podemu {

std::optional<std::filesystem::path> podemu_home() {
  for (const auto& [variable, below] : {std::pair{"PODEMU_HOME", ""}, {"HOME", ".podemu"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return std::filesystem::absolute(value) / below;
  }
  return std::nullopt;
}

}  // namespace podemu
