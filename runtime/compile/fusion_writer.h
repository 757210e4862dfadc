#pragma once

#include "runtime/compile/passes.h"

namespace podemu {

// Writes the cluster's nodes as a fusion over a table of `elements` in rows of `columns`, and
// lists the inputs that it loads.
void write_fusion(const FlatGraph& graph, int64_t elements, int64_t columns, Cluster& cluster);

}  // namespace podemu
