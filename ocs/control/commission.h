#pragma once

#include "ocs/control/ledger.h"

namespace podemu {

// Sets the mirrors for `slice`, discovers its links, and runs preflight on the cubes that `holding`
// did not have. If all is well, `holding` becomes the slice, and the number of cross-connects made
// is returned. If not, the faults that showed become known, and the mirrors go back. It overlooks
// the faults in `endured`.
std::optional<int> commission(Ledger& ledger, Holding& holding, const Footprint& slice, int job,
                              const std::set<int>& endured = {});

// The faults of a part that a preflight finds. They become known.
std::vector<Fault> inspect(Ledger& ledger, const Part& part);

}  // namespace podemu
