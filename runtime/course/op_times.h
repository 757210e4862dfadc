#pragma once

#include <vector>

#include "runtime/course/stage.h"
#include "runtime/report/report.h"

namespace podemu {

struct StageUse {
  const Stage* stage;
  double calls;  // In a step.
};

// The labels that take most of a healthy step, the slowest first, and then one entry for the rest.
// A collective counts only while the TensorCores wait for it, so together they make the step.
// `ops` are further ones, whose times are known.
std::vector<OpTotal> slowest_ops(const std::vector<StageUse>& uses, std::vector<OpTotal> ops = {});

}  // namespace podemu
