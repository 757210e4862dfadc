#pragma once

#include <random>
#include <vector>

#include "ocs/faults/fault.h"

namespace podemu {

// The kinds that a slice has parts for.
std::vector<Fault::Kind> possible_faults(const Footprint& slice);

// Of one of those kinds. A seed gives the same faults with every standard library.
Fault random_fault(Fault::Kind kind, const Footprint& slice, std::mt19937_64& dice);

}  // namespace podemu
