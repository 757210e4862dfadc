#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>
#include <vector>

#include "chip/hardware.h"
#include "ici/slice.h"

namespace podemu {

// The flags that say what the machine is, for jobs and for `topo`.
struct FabricFlags {
  std::string slice{kDefaultSlice};
  std::optional<std::string> wiring;
  std::string routing = "tpu";
  std::string algorithm = "auto";
  std::string generation = "v4";
  std::vector<std::string> faults;
  std::vector<std::string> assumptions;

  // All but the slice, which commands take in different ways.
  void add_to(CLI::App& command);

  // These throw BadInput.
  Topology topology() const;
  Hardware hardware() const;
};

void add_repeated(CLI::App& command, const char* flag, std::vector<std::string>& values,
                  const char* help);

}  // namespace podemu
