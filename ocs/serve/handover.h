#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace podemu {

// What processes need to know to take on a job that has been enrolled for them.
struct Handover {
  std::string controller;
  int job = 0;
  std::string name;
  std::filesystem::path scratch;  // For its checkpoints, unless it names a folder.
  bool is_submitted = false;      // Then its processes end whenever it has no chips.

  std::vector<std::string> as_environment() const;
  static std::optional<Handover> from_environment();
};

}  // namespace podemu
