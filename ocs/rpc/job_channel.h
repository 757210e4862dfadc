#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "jobs.pb.h"

namespace podemu {

// Carries a job's updates to its controller, each once and in order, and the answers back.
class JobChannel {
 public:
  virtual ~JobChannel() = default;

  // Does not wait. One that holds only a position may give way to the next.
  virtual void post(v1::JobUpdate update) = 0;
  // Waits until all have been answered. Throws JobFailure if the controller stays away.
  virtual void flush(std::chrono::milliseconds most) = 0;
  void flush() { flush(std::chrono::milliseconds::max()); }
  // Throws JobFailure if the controller has disowned these processes.
  virtual std::vector<v1::JobNews> take_news() = 0;
  // How long the controller has been out of reach.
  virtual std::chrono::nanoseconds silence() const { return {}; }
};

// To a controller in this process: `call` is its update().
std::unique_ptr<JobChannel> direct_channel(std::function<v1::JobNews(const v1::JobUpdate&)> call,
                                           int job);

}  // namespace podemu
