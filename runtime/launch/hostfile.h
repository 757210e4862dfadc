#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace podemu {

struct ListedHost {
  static constexpr std::string_view kGroup = "dns:";

  std::string name;  // As ssh takes it.
  int slots = 0;     // Its weight. Zero if none is given.

  bool is_group() const { return name.starts_with(kGroup); }
};

// Open MPI's format, MPICH's, or a batch system's list of nodes; docs/cluster.md has them. A line
// `dns:NAME` gives the addresses that NAME has now, and stays as it is if it has none. Throws
// BadInput.
std::vector<ListedHost> read_hostfile(const std::filesystem::path& file);

}  // namespace podemu
