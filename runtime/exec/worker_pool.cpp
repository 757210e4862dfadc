#include "runtime/exec/worker_pool.h"

#include <hwy/cache_control.h>

#include <algorithm>

#include "base/errors.h"
#include "base/host.h"

namespace podemu {
namespace {

using Clock = std::chrono::steady_clock;

// Waking a thread takes as long as a small kernel, so one that owns its core looks this long first.
constexpr std::chrono::microseconds kSpin{100};

// On a crowded host it offers its core a few times instead. By then the awaited chip has usually
// had its turn, and neither has to ask the kernel for a wake-up.
constexpr int kYields = 4;

thread_local int this_thread = 0;

bool spin_until(auto is_over) {
  for (const auto end = Clock::now() + kSpin; !is_over(); hwy::Pause()) {
    if (Clock::now() > end) return false;
  }
  return true;
}

// Other threads hold pointers into a running kernel's stack, so it cannot be unwound.
void or_abandon_job(auto work) {
  try {
    work();
  } catch (const std::exception& error) {
    abandon_job(error.what());
  }
}

}  // namespace

CoreShare CoreShare::among(int processes_on_host) {
  const int usable = usable_cores();
  // Whether mpirun bound each process to cores of its own, or they all share ours, is unknown.
  return {std::max(1, usable / processes_on_host), usable >= processes_on_host};
}

WorkerPool::WorkerPool(CoreShare share, Doorbell& doorbell, Duties duties)
    : share_(share), doorbell_(doorbell), duties_(std::move(duties)), batches_(share.threads) {
  for (int thread = 1; thread < share.threads; ++thread)
    helpers_.emplace_back([this, thread] { serve(thread); });
}

WorkerPool::~WorkerPool() {
  stopping_ = true;
  doorbell_.ring();
}

void WorkerPool::serve(int thread) {
  this_thread = thread;
  while (true) {
    const uint32_t seen = doorbell_.rings();
    if (stopping_) return;
    if (!work_once()) sleep(seen, std::chrono::hours(1));
  }
}

bool WorkerPool::work_once() {
  bool worked = false;
  or_abandon_job([&] {
    worked = duties_.resume_a_chip(this_thread) ||
             std::ranges::any_of(batches_, [&](Batch& batch) { return run_one_of(batch); });
  });
  return worked;
}

void WorkerPool::sleep(uint32_t seen, std::chrono::nanoseconds timeout) const {
  if (share_.exclusive && spin_until([&] { return doorbell_.rings() != seen; })) return;

  for (int turn = 0; !share_.exclusive && turn < kYields; ++turn) {
    std::this_thread::yield();
    if (doorbell_.rings() != seen) return;
  }
  doorbell_.wait(seen, timeout);
}

void WorkerPool::run_task(const std::function<void(int64_t)>& task, int64_t index) const {
  task(index);
  if (this_thread == 0) duties_.between_tasks();
}

// A claimed task keeps its batch unfinished, so `task` and `count` cannot change under it.
bool WorkerPool::run_one_of(Batch& batch) {
  int64_t unclaimed = batch.unclaimed;
  do {
    if (unclaimed == 0) return false;
  } while (!batch.unclaimed.compare_exchange_weak(unclaimed, unclaimed - 1));
  run_task(*batch.task, batch.count - unclaimed);
  if (--batch.unfinished == 0) batch.unfinished.notify_one();
  return true;
}

void WorkerPool::parallel_for(int64_t count, const std::function<void(int64_t)>& task) {
  if (count == 1 || share_.threads == 1) {
    for (int64_t index = 0; index < count; ++index) run_task(task, index);
    return;
  }
  Batch& batch = batches_[this_thread];
  batch.task = &task;
  batch.count = count;
  batch.unfinished = count;
  batch.unclaimed = count;
  doorbell_.ring();
  or_abandon_job([&] {
    while (run_one_of(batch)) {
    }
  });
  spin_until([&] { return batch.unfinished == 0; });
  for (int64_t left = batch.unfinished; left != 0; left = batch.unfinished)
    batch.unfinished.wait(left);
}

}  // namespace podemu
