#pragma once

#include "chip/kernel.h"

namespace podemu {

// Threads that last for one loop: for the lead's own work, while the chips' threads may be busy.
// An exception of a task comes out of parallel_for.
class PassingThreads final : public Workers {
 public:
  // It takes no more than the host has cores, and at least the caller's.
  explicit PassingThreads(int64_t wanted);

  int threads() const override { return threads_; }
  void parallel_for(int64_t count, const std::function<void(int64_t)>& task) override;

 private:
  int threads_;
};

}  // namespace podemu
