#include "runtime/job/feeder.h"

#include <utility>

namespace podemu {

FedBatch Feeder::take(const std::shared_ptr<const Stage>& stage, int64_t step) {
  if (std::exchange(stage_, stage) != stage || step != next_step_ || !next_.valid()) begin(step);
  FedBatch batch = next_.get();
  if (step + 1 != options_.steps) begin(step + 1);
  return batch;
}

void Feeder::begin(int64_t step) {
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  std::packaged_task<FedBatch()> order([stage = stage_, &hardware = options_.hardware, step] {
    return make_batch(stage->workload(), stage->step(), hardware, step);
  });
  next_step_ = step;
  next_ = order.get_future();
  const std::lock_guard lock(mutex_);
  order_ = std::move(order);
  has_order_.notify_one();
}

void Feeder::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_order_.wait(lock, stop, [this] { return order_.valid(); })) {
    std::packaged_task<FedBatch()> order = std::move(order_);
    lock.unlock();
    order();
    lock.lock();
  }
}

}  // namespace podemu
