#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>

#include "ocs/control/ledger.h"
#include "ocs/pod/pod_spec.h"

namespace podemu {

class Store;

// The controller of a pod, apart from how it is reached. Any thread may call it. Each command is
// one transaction: it is checked, applied, followed by the scheduler, and stored. One that is
// refused throws BadInput and changes nothing. controller.proto says what they do.
class Controller {
 public:
  struct Options {
    std::optional<PodSpec> pod;  // None: the stored one, or a whole pod.
    std::filesystem::path file;  // For its state. Empty: it lives in memory.
    int most_processes = std::numeric_limits<int>::max();
    // How long a command waits for jobs to confirm it.
    std::chrono::milliseconds confirmation_wait{2000};
  };

  explicit Controller(Options options);
  ~Controller();

  v1::JobStatus status(const v1::StatusRequest& request) const;
  v1::JobList list_jobs(const v1::ListJobsRequest& request) const;
  v1::PodStatus describe_pod(const v1::PodRequest& request = {}) const;
  // Waits up to `patience` for one, if there is none.
  std::vector<v1::Event> events(int64_t after, std::chrono::milliseconds patience = {}) const;

  v1::JobStatus submit(const v1::Enrolment& enrolment);
  v1::JobStatus cancel(const v1::CancelRequest& request);
  v1::JobStatus release(const v1::StatusRequest& request);
  v1::JobStatus rewire(const v1::RewireRequest& request);
  v1::FaultStatus fail(const v1::FaultRequest& request);
  v1::FaultStatus heal(const v1::FaultRequest& request);
  v1::FaultList heal_all(const v1::HealAllRequest& request);
  v1::PodStatus drain(const v1::PartRequest& request);
  v1::FaultList repair(const v1::PartRequest& request);
  v1::PodStatus return_to_service(const v1::PartRequest& request);
  // Tells every submitted job to take a checkpoint and end its processes.  They keep their chips.
  void wind_down();

  // Ends every wait for events or news, now and from now on.
  void close();
  bool is_closed() const { return is_closed_; }

  // For jobs.
  v1::JobNews enrol(const v1::Enrolment& enrolment);
  v1::JobNews update(const v1::JobUpdate& update);
  // The job's revision, once it is past `seen` or `patience` is over.
  int64_t await_news(int job, int64_t seen, std::chrono::milliseconds patience) const;

  // Whether someone is following a job, and how long ago it was last heard of.
  struct Contact {
    int followers = 0;
    std::chrono::steady_clock::time_point last_heard = std::chrono::steady_clock::now();
  };
  void count_follower(int job, int change);
  Contact contact(int job);

  void read(const std::function<void(const Ledger&)>& look) const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  Lock transact(const std::function<void()>& change);
  v1::FaultList confirmed(const std::vector<int>& faults, Lock& lock);
  v1::PodStatus pod_status_now(bool is_brief = false) const;

  Options options_;
  std::unique_ptr<Store> store_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  Ledger ledger_;
  std::map<int, Contact> contacts_;
  bool has_warned_ = false;
  bool is_winding_down_ = false;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace podemu
