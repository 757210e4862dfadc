#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string_view>
#include <vector>

#include "ocs/fault_book.h"
#include "ocs/job_status.h"

namespace podemu {

// What the controller decides for one job, apart from how it is reached. Any thread may call it.
class Controller {
 public:
  // `job` describes the job, and `faults` are those that it was started with. A series of jobs
  // under one name takes no more.
  Controller(JobStatus job, FaultBook faults, bool is_series = false);

  JobStatus status() const;

  // For operators. A fault without a trigger takes hold before the first step that has not begun.
  // These wait a little for the job to confirm that, and return the fault as it then stands. They
  // throw BadInput and change nothing if the order is malformed, repeated or would cut the slice.
  FaultStatus fail(std::string_view text);
  FaultStatus heal(std::string_view text);
  // The job ends after the step in hand.
  void stop();

  // For the job.
  void attach();
  // Waits for orders that it has not had yet. Returns none once the job has detached.
  std::vector<Order> next_orders();
  void report(const JobProgress& progress, const std::vector<FaultChange>& changes);
  void detach();

 private:
  enum class Stage : uint8_t { Starting, Running, Finished };

  std::string with_trigger(std::string_view text) const;
  void refuse_if_unwise(const FaultBook& proposed, int id) const;
  FaultStatus issue(Order order, int id, const Trigger& trigger,
                    std::unique_lock<std::mutex>& lock);
  FaultStatus describe(const FaultRecord& fault) const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  JobStatus job_;
  FaultBook faults_;
  bool is_series_;
  Stage stage_ = Stage::Starting;
  bool stopping_ = false;
  std::vector<Order> orders_;
};

}  // namespace podemu
