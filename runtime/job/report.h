#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ocs/fault_book.h"
#include "runtime/exec/commands.h"
#include "runtime/job/timeline.h"

namespace podemu {

// What only a run can tell.
struct RunFacts {
  int processes = 1;
  std::string digest;
  std::vector<double> losses;
  bool was_checked = false;
  bool stopped_early = false;
  double host_seconds = 0;
  double host_step_seconds = 0;  // The median.
  CpuTime step_cpu;              // Over all steps and processes.
  std::vector<Bytes> relayed;    // By chip.
};

struct Report {
  std::string workload;
  std::string summary;
  Topology topology;
  Moment end;
  Picoseconds healthy_step_time;
  Picoseconds last_step_time;
  double mfu = 0;
  Bytes hbm_peak;
  LinkBytes link_bytes;
  std::vector<Incident> incidents;
  std::vector<std::string> unfired_faults;
  std::vector<std::string> replay_flags;
  std::optional<RunFacts> run;

  Picoseconds mean_step_time() const { return end.step == 0 ? Picoseconds{} : end.time / end.step; }
  // Against the same steps without faults.
  Picoseconds fault_cost() const { return end.time - healthy_step_time * end.step; }
};

std::string describe(const Incident& incident, const Topology& topology);
std::string to_text(const Report& report);
std::string to_json(const Report& report);

}  // namespace podemu
