#pragma once

#include <exception>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "ocs/faults/journal.h"
#include "runtime/course/stage.h"
#include "runtime/report/report.h"

namespace podemu {

// A workload on a slice, with all that is to happen to it. It is known to get to its end,
// unless that depends on the times of its lookups.
class Job {
 public:
  // Throws BadInput, or JobFailure if it cannot recover from its faults.
  Job(Workload workload, Topology topology, JobOptions options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  const JobOptions& options() const { return options_; }
  // These five as they stand before the first step.
  const std::shared_ptr<const Stage>& stage() const { return first_; }
  const Workload& workload() const { return first_->workload(); }
  const Topology& topology() const { return first_->topology(); }
  const Executable& step() const { return first_->step(); }
  const Journal& journal() const { return journal_; }
  // For another shape. Throws BadInput.
  std::shared_ptr<const Stage> stage_for(const Topology& topology) const;

  // The report without values. Throws BadInput for a job that never ends, and JobFailure.
  Report predict() const;

  // What its checkpoints carry, so that no other job resumes from them.
  std::string fingerprint() const;

 private:
  // None if it never ends.
  std::optional<Report> play_through(bool counts_ids) const;

  JobOptions options_;
  Journal journal_;
  std::optional<Workload> unprepared_;  // Unless it can be rebuilt.
  std::shared_ptr<const Stage> first_;
  mutable std::list<std::shared_ptr<const Stage>> later_;
  std::optional<Report> prediction_;
  std::exception_ptr predicted_failure_;
};

}  // namespace podemu
