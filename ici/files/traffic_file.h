#pragma once

#include <filesystem>
#include <vector>

#include "ici/collectives/schedule.h"
#include "ici/timing/link_bytes.h"

// These throw BadInput.

namespace podemu {

// Rows of source, target and bytes; or with no header, a square with a row for each source. The
// result is ascending, in bytes, and leaves out pairs that send nothing.
std::vector<Shipment> read_traffic(const std::filesystem::path& path, const Topology& topology);

// What each pair sends in the whole schedule.
void write_traffic(const std::filesystem::path& path, const Topology& topology,
                   const Schedule* schedule);

// A row for each link: chip, port, peer, bytes.
void write_loads(const std::filesystem::path& path, const Topology& topology,
                 const LinkBytes& bytes);

}  // namespace podemu
