#pragma once

#include <vector>

#include "runtime/compile/executable.h"

namespace podemu {

// The emulated time of each step that is a kernel. It is zero for the collectives, and for the
// sparse stages, which depend on the ids.
std::vector<OpTime> kernel_times(const Hardware& hardware, const Executable& executable);

}  // namespace podemu
