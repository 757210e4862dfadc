#pragma once

#include "support.h"

namespace podemu::test {

// A plain interpreter that shares no code with the passes, kernels or schedules. It goes element by
// element, in double precision; integers wrap to their type.
std::vector<OnChips> interpret(const Program& program, const std::vector<OnChips>& inputs);

}  // namespace podemu::test
