#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "ocs/rpc/job_channel.h"

namespace podemu {

inline bool has_ended(const v1::JobStatus& job) {
  return job.state() == "finished" || job.state() == "cancelled" || job.state() == "failed";
}

// A connection to a controller; controller.proto says what the calls do. A refused one throws
// BadInput, and one that gets no answer in time throws JobFailure.
class ControllerClient {
 public:
  explicit ControllerClient(const std::string& address);
  // All of the user's that answer, on this host or one that shares the home, standing ones first.
  static std::vector<ControllerClient> find_all();

  v1::JobStatus status(const std::string& job) const;
  v1::JobList list_jobs(bool with_ended = false) const;
  v1::PodStatus describe_pod() const;
  void events(int64_t after, bool follow, const std::function<void(const v1::Event&)>& use) const;

  v1::JobStatus submit(const v1::JobSpec& spec) const;
  v1::JobStatus cancel(const std::string& job) const;
  v1::JobStatus release(const std::string& job) const;
  // It reads the wiring file, if `slice` names one.
  v1::JobStatus rewire(const std::string& job, const std::string& slice) const;
  v1::FaultStatus fail(const std::string& job, const std::string& fault) const;
  v1::FaultStatus heal(const std::string& job, const std::string& fault) const;
  v1::FaultList heal_all(const std::string& job) const;
  v1::PodStatus drain(const std::string& part) const;
  v1::FaultList repair(const std::string& part) const;
  v1::PodStatus return_to_service(const std::string& part) const;

  // For a job's processes.
  v1::JobNews enrol(const v1::Enrolment& enrolment) const;
  // It survives a restart of the controller, and gives up on a flush after `patience`.
  std::unique_ptr<JobChannel> channel(int job, std::chrono::milliseconds patience) const;

 private:
  std::shared_ptr<struct Connection> connection_;
};

}  // namespace podemu
