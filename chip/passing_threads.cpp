#include "chip/passing_threads.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "base/host.h"

namespace podemu {

PassingThreads::PassingThreads(int64_t wanted)
    : threads_(wanted > 1 ? static_cast<int>(std::min<int64_t>(wanted, usable_cores())) : 1) {}

void PassingThreads::parallel_for(int64_t count, const std::function<void(int64_t)>& task) {
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t index = next++; index < count; index = next++) task(index);
  };
  std::vector<std::future<void>> helpers(std::clamp<int64_t>(count, 1, threads_) - 1);
  for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, work);
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace podemu
