#include "runtime/job/feeder.h"

#include <utility>

namespace podemu {

std::future<FedBatch> Feeder::begin(int64_t step, std::launch policy) const {
  return std::async(policy, [stage = stage_, &hardware = options_.hardware, step] {
    return make_batch(stage->workload(), stage->step(), hardware, step);
  });
}

FedBatch Feeder::take(const std::shared_ptr<const Stage>& stage, int64_t step) {
  if (std::exchange(stage_, stage) != stage || step != next_step_ || !next_.valid())
    next_ = begin(step, std::launch::deferred);
  FedBatch batch = next_.get();
  next_step_ = step + 1;
  if (next_step_ != options_.steps) next_ = begin(next_step_, std::launch::async);
  return batch;
}

}  // namespace podemu
