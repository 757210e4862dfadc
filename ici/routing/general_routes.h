#pragma once

#include <span>
#include <vector>

#include "ici/routing/routes.h"

namespace podemu {

// Enters a shortest live path from one chip to each of `targets`, in any wiring. Of equally short
// paths it takes the less loaded, and leans towards dimension order, which needs fewer channels.
// `loads` counts pairs for each class of links in the table's top layer, and is added to.
void enter_general_routes(Routes& routes, ChipId from, std::span<const ChipId> targets,
                          std::vector<int64_t>& loads);

}  // namespace podemu
