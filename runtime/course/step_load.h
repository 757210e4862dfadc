#pragma once

#include <memory>
#include <vector>

#include "runtime/compile/executable.h"

namespace podemu {

// What a program's step asks of the hardware, for one set of ids.
struct StepLoad {
  // `id_counts` are by lookup.
  StepLoad(const Hardware& hardware, const Executable& executable, std::vector<IdCounts> id_counts);

  std::vector<IdCounts> counts;
  Traffics traffics;
  std::vector<std::shared_ptr<const Schedule>> schedules;
  std::vector<OpTime> times;  // By step. Zero for those that use the links.
  int64_t passes = 1;         // The most of any stage.
};

}  // namespace podemu
