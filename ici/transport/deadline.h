#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "base/errors.h"

namespace podemu {

// Bounds a call that has no timeout of its own: if this is not destroyed within `limit`, the
// process prints `complaint` and exits with status 1.
class Deadline {
 public:
  Deadline(std::chrono::milliseconds limit, std::string complaint)
      : watcher_([limit, complaint = std::move(complaint)](const std::stop_token& met) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, met, limit, [] { return false; });
          if (!met.stop_requested()) abandon_job(complaint);
        }) {}

 private:
  std::jthread watcher_;
};

}  // namespace podemu
