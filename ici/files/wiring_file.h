#pragma once

#include <filesystem>

#include "ici/topology.h"

// A row for each cable: chip, port, peer, peer_port. These throw BadInput.

namespace podemu {

// The chips of `slice`, wired anew. Its copper stays, and each other cable must join two ports of
// one switch. With `is_free_form` there is neither rule, and the result is not real hardware.
Topology read_wiring(const std::filesystem::path& path, const Topology& slice, bool is_free_form);

void write_wiring(const std::filesystem::path& path, const Topology& topology);

// x+, since a spreadsheet would take +x for a formula.
std::string port_in_file(Port port);

}  // namespace podemu
