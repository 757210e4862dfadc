#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "chip/kernel.h"
#include "ici/transport/doorbell.h"

namespace podemu {

// How much of the host a process has.
struct CoreShare {
  int threads = 1;
  bool exclusive = false;  // No other process of the job needs these cores.

  static CoreShare among(int processes_on_host);
};

// A process's threads. Each resumes chips while there are any to resume, then helps with the tasks
// of other threads' kernels, then sleeps on the process's doorbell. The thread that makes the pool
// is its thread 0, and works only inside work_once and sleep.
class WorkerPool final : public Workers {
 public:
  struct Duties {
    std::function<bool(int thread)> resume_a_chip;  // Says whether there was one.
    std::function<void()> between_tasks;  // For thread 0, so that long kernels do not mute it.
  };

  WorkerPool(CoreShare share, Doorbell& doorbell, Duties duties);
  ~WorkerPool() override;

  int threads() const override { return share_.threads; }
  void parallel_for(int64_t count, const std::function<void(int64_t)>& task) override;

  // Says whether there was anything to do.
  bool work_once();
  // Returns when the doorbell has rung since `seen`, or after `timeout`.
  void sleep(uint32_t seen, std::chrono::nanoseconds timeout) const;

 private:
  // The tasks of the kernel that one thread is running.
  struct alignas(64) Batch {
    std::atomic<int64_t> unclaimed = 0;
    std::atomic<int64_t> unfinished = 0;
    const std::function<void(int64_t)>* task = nullptr;
    int64_t count = 0;
  };

  bool run_one_of(Batch& batch);
  void run_task(const std::function<void(int64_t)>& task, int64_t index) const;
  void serve(int thread);

  CoreShare share_;
  Doorbell& doorbell_;
  Duties duties_;
  std::vector<Batch> batches_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace podemu
