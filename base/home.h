#pragma once

#include <filesystem>
#include <optional>

namespace podemu {

// PODEMU_HOME, or else ~/.podemu. It may not exist yet.
std::optional<std::filesystem::path> podemu_home();

}  // namespace podemu
