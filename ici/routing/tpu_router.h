#pragma once

#include "ici/routing/routes.h"

namespace podemu {

// The real machine's tables, for a slice that is connected.
//
// A healthy mesh or plain torus takes dimension order. On a twisted torus, and round dead links,
// each pair's path is chosen among the wild-first ones for the best all-to-all throughput. A pair
// that has none, and every pair of an irregular wiring, takes a shortest live path.
Routes solve_tpu_routes(const Topology& topology, const DeadLinks& dead);

}  // namespace podemu
