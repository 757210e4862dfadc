#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>
#include <vector>

#include "ici/collectives/collective.h"
#include "runtime/job/workload.h"

namespace podemu {

// The flags that shape a collective's traffic, for jobs and for `topo`.
struct CollectiveFlags {
  static constexpr const char* kGroup = "The collectives";

  std::optional<std::string> bytes;
  std::string factor = "2";
  std::optional<std::string> traffic;
  std::optional<std::string> mesh;  // The command adds this one, since a transformer has it too.
  std::optional<std::string> over;
  std::optional<std::string> groups;

  void add_to(CLI::App& command);
  bool is_range() const;

  // One for each size. Throws BadInput.
  std::vector<Workload> build(CollectiveKind kind, const Topology& topology,
                              const std::optional<std::string>& dtype, uint64_t seed) const;
};

std::optional<CollectiveKind> collective_named(const std::string& text);

}  // namespace podemu
