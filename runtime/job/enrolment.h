#pragma once

#include <memory>

#include "ocs/rpc/job_link.h"
#include "runtime/job/run.h"

namespace podemu {

namespace v1 {
class Enrolment;
}
class Controller;

// What a controller is told of a job that is about to start. Throws BadInput.
v1::Enrolment enrolment_of(const Job& job, const RunOptions& options, int processes);

// A pod with one job, which nothing else can reach.
class PrivatePod {
 public:
  explicit PrivatePod(const Job& job);
  ~PrivatePod();

  JobLink& link() { return *link_; }
  void release();

 private:
  std::unique_ptr<Controller> controller_;
  std::unique_ptr<JobLink> link_;
};

}  // namespace podemu
