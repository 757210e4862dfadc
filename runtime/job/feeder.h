#pragma once

#include <condition_variable>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/course/batch.h"
#include "runtime/course/stage.h"

namespace podemu {

// Makes each batch while the chips work on the one before.
class Feeder {
 public:
  // `options` must outlive this.
  explicit Feeder(const JobOptions& options) : options_(options) {}

  // Throws BadInput.
  FedBatch take(const std::shared_ptr<const Stage>& stage, int64_t step);

 private:
  void begin(int64_t step);
  void serve(const std::stop_token& stop);

  const JobOptions& options_;
  std::shared_ptr<const Stage> stage_;
  int64_t next_step_ = 0;
  std::future<FedBatch> next_;

  // One thread lasts, since a new one would wait for a core where one that wakes gets it at once.
  std::packaged_task<FedBatch()> order_;
  std::condition_variable_any has_order_;
  std::mutex mutex_;
  std::jthread thread_;
};

}  // namespace podemu
