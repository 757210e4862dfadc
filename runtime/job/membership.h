#pragma once

#include <memory>

#include "ocs/rpc/job_channel.h"
#include "runtime/job/run.h"

namespace podemu {

// A job's place at a controller: the one that `options` names, or else one that this holds and
// serves. It enrols the job unless that has been done, and owns its scratch folder unless it has
// one.
class Membership {
 public:
  Membership(const Series& jobs, RunOptions options, int processes);
  ~Membership();

  // With `controller`, `enrolled_as` and `scratch_dir` set.
  const RunOptions& options() const { return options_; }
  std::unique_ptr<JobChannel> channel() const;
  void cancel() const;

 private:
  struct Parts;

  RunOptions options_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace podemu
