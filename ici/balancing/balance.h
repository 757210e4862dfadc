#pragma once

#include <optional>

#include "ici/routing/spread.h"

namespace podemu {

// Balanced routing: spreads a schedule's traffic over further paths, phase by phase. It weighs what
// a longer path gains in bandwidth against what it costs in latency, and gives nothing unless the
// link model finds the whole quicker than the table alone. Data still goes between the same chips,
// so sums keep their order.
std::optional<Spread> balance(const Schedule& schedule, const Routes& routes,
                              const LinkHealth& health, const LinkSpeed& speed);

}  // namespace podemu
