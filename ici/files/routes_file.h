#pragma once

#include <filesystem>
#include <memory>

#include "ici/routing/router.h"

// A row for each pair: source, target, path, and perhaps channels. These throw BadInput.

namespace podemu {

// Pairs that the file leaves out keep the real machine's routes.
std::shared_ptr<const Router> read_routes(const std::filesystem::path& path,
                                          const Topology& topology);

void write_routes(const std::filesystem::path& path, const Routes& routes);

}  // namespace podemu
