#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/course/holdings.h"
#include "runtime/course/step_pricer.h"
#include "runtime/exec/host_memory.h"
#include "runtime/job/options.h"

namespace podemu {

// A workload that is compiled for one shape of its slice, and known to fit it.
class Stage {
 public:
  // Throws BadInput. `options` must outlive this.
  Stage(Workload workload, Topology topology, const JobOptions& options);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  // Its programs are prepared.
  const Workload& workload() const { return workload_; }
  const Topology& topology() const { return topology_; }
  const Executable& step() const { return step_; }
  // It keeps what it has solved, for the next timeline.
  StepPricer& pricer() const { return pricer_; }
  Picoseconds healthy_step_time() const;
  LinkBytes healthy_step_bytes() const;

  // What the steps change. `start` gives the rest of the state again at any time.
  const std::shared_ptr<const Holdings>& holdings() const { return holdings_; }

  // How many of a step's ops leave the state as it was.
  int64_t ops_before_update() const;

  HostNeed host_need() const;

 private:
  const JobOptions& options_;
  Topology topology_;
  Workload workload_;
  Executable start_;
  Executable step_;
  mutable StepPricer pricer_;
  mutable std::optional<Picoseconds> healthy_step_time_;
  std::shared_ptr<const Holdings> holdings_;
};

}  // namespace podemu
