#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ocs/fault_book.h"
#include "ocs/job_status.h"

namespace podemu {

// An operator's connection to the controller of one job. A refused order throws BadInput, and a
// controller that does not answer in time throws JobFailure.
class ControllerClient {
 public:
  // The user's running jobs on this host; only the one called `job`, if that is not empty.
  // Throws JobFailure if there is none, and BadInput if none has that name.
  static std::vector<ControllerClient> find(const std::string& job);
  // Also throws BadInput if there are several.
  static ControllerClient find_one(const std::string& job);

  // As it was when it was found.
  const JobStatus& status() const { return status_; }

  FaultStatus fail(const std::string& fault) const;
  FaultStatus heal(const std::string& fault) const;
  JobStatus cancel() const;

 private:
  struct Stub;
  std::shared_ptr<Stub> stub_;
  JobStatus status_;
};

// A job's connection to its controller, for one thread. Nothing here waits for the controller
// once it is attached, and if the controller ends first, the job just goes on.
class JobLink {
 public:
  // Throws JobFailure if the controller cannot be reached.
  explicit JobLink(const std::string& endpoint);
  ~JobLink();

  std::vector<Order> take_orders();
  void report(const JobProgress& progress, const std::vector<FaultChange>& changes);

 private:
  class Stream;
  std::unique_ptr<Stream> stream_;
};

}  // namespace podemu
