#pragma once

#include <future>
#include <memory>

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
  std::future<FedBatch> begin(int64_t step, std::launch policy) const;

  const JobOptions& options_;
  std::shared_ptr<const Stage> stage_;
  int64_t next_step_ = 0;
  std::future<FedBatch> next_;
};

}  // namespace podemu
