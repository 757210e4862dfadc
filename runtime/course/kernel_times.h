#pragma once

#include <vector>

#include "runtime/compile/executable.h"

namespace podemu {

// The emulated time of each step that is a kernel, and zero for the collectives.
std::vector<Picoseconds> kernel_times(const Hardware& hardware, const Executable& executable);

}  // namespace podemu
