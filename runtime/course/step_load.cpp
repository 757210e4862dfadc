#include "runtime/course/step_load.h"

#include <algorithm>

#include "chip/sparse/sparse_cost.h"
#include "runtime/course/kernel_times.h"

namespace podemu {

StepLoad::StepLoad(const Hardware& hardware, const Executable& executable,
                   std::vector<IdCounts> id_counts)
    : counts(std::move(id_counts)),
      schedules(executable.schedules),
      times(kernel_times(hardware, executable)) {
  for (const IdCounts& lookup : counts) {
    traffics.push_back(lookup.traffic);
    if (lookup.traffic) passes = std::max<int64_t>(passes, lookup.traffic->passes);
  }
  replace_exchanges(executable, traffics, schedules);
  for (size_t index = 0; index < times.size(); ++index) {
    const Step& step = executable.steps[index];
    if (!step.sparse || step.sparse->stage == SparseStage::Create || step.uses_links()) continue;
    const int lookup = step.sparse->lookup;
    const SparseTime time = sparse_time(hardware, *executable.lookups[lookup].layout,
                                        step.sparse->stage, counts[lookup]);
    times[index] = {time.total, time.hbm};
    passes = std::max(passes, time.passes);
  }
}

}  // namespace podemu
