#pragma once

#include "cli/collective_flags.h"
#include "cli/fabric_flags.h"

namespace podemu {

// podemu topo SLICE
class TopoCommand {
 public:
  void add_to(CLI::App& command);
  void run() const;

 private:
  Workload traffic(const Topology& topology) const;

  void require_distinct_files() const;

  FabricFlags fabric_;
  CollectiveFlags collective_;
  std::vector<std::string> route_;
  std::optional<std::string> wiring_export_;
  std::optional<std::string> routes_export_;
  std::optional<std::string> traffic_export_;
  std::optional<std::string> loads_export_;
  bool json_ = false;
  bool quiet_ = false;
};

}  // namespace podemu
