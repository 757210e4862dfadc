#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "ocs/fault_book.h"
#include "ocs/job_status.h"
#include "runtime/compile/executable.h"
#include "runtime/exec/host_memory.h"
#include "runtime/job/report.h"
#include "runtime/job/workload.h"

namespace podemu {

inline constexpr int64_t kMostSteps = 1'000'000'000'000;

struct JobOptions {
  std::optional<int64_t> steps = 1;  // None: until it is stopped.
  Precision precision = Precision::Default;
  Hardware hardware;
  std::vector<std::string> faults;  // link:1,0,0:+y@step=3
  std::vector<std::string> heals;   // link:1,0,0:+y@step=5
  Routing routing;
  Algorithm algorithm = Algorithm::Auto;  // For all reducing and gathering collectives.
};

// A workload that is compiled for a slice, and known to fit it.
class Job {
 public:
  // Throws BadInput, or JobFailure if the faults will cut the slice.
  Job(Workload workload, Topology topology, JobOptions options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // Its programs are prepared.
  const Workload& workload() const { return workload_; }
  const Topology& topology() const { return topology_; }
  const JobOptions& options() const { return options_; }
  const Executable& step() const { return step_; }
  // As they stand before the first step.
  const FaultBook& faults() const { return faults_; }

  // A new timeline, which keeps `faults`. It must not outlive this.
  Timeline timeline(FaultBook& faults) const { return {pricer_, faults}; }

  // The report without values. Throws BadInput for a job that never ends.
  Report predict() const;
  // The report of a timeline of this job, which kept `faults`.
  Report report(const Timeline& timeline, const FaultBook& faults) const;

  HostNeed host_need() const;

 private:
  CollectiveFacts collective_facts(const Timeline& timeline, Payload payload) const;

  Topology topology_;
  JobOptions options_;
  Workload workload_;
  FaultBook faults_;
  Executable start_;
  Executable step_;
  mutable StepPricer pricer_;  // It keeps what it has solved, for the next timeline.
  Picoseconds healthy_step_time_;
  std::optional<Report> prediction_;
};

}  // namespace podemu
