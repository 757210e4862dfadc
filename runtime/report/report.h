#pragma once

#include <optional>
#include <string>
#include <vector>

#include "chip/host_cpu.h"
#include "runtime/course/incident.h"
#include "runtime/exec/commands.h"
#include "runtime/job/workload.h"
#include "runtime/report/embedding_facts.h"

namespace podemu {

// What only a run can tell.
struct RunFacts {
  int processes = 1;
  std::string digest;
  std::vector<double> losses;
  bool was_checked = false;
  bool stopped_early = false;
  int64_t failed_saves = 0;
  double host_seconds = 0;
  double host_step_seconds = 0;  // The median.
  CpuTime step_cpu;              // Over all steps and processes.
  std::vector<Bytes> relayed;    // By chip.
  std::vector<HostShare> hosts;
  NetworkUse network;
  InstructionSet instruction_set{};
};

// Of the last step of a workload that is one collective.
struct CollectiveFacts {
  Payload payload;
  Picoseconds time;
  std::string_view algorithm = "none";
  int latency_steps = 0;
  Picoseconds bound;  // That no schedule or routing can beat.

  // Bytes a second, had it taken that long.
  double bandwidth(Picoseconds taken) const {
    return taken.count > 0 ? static_cast<double>(payload.size.count) / to_seconds(taken) : 0;
  }
  double bus_bandwidth(Picoseconds taken) const { return bandwidth(taken) * payload.bus_factor; }
};

// Where emulated time went that no fault took.
struct TimeSpent {
  Picoseconds useful;  // The steps that count, at a healthy step's time.
  Picoseconds checkpoints;
  int64_t checkpoints_saved = 0;
  Picoseconds planned;  // Rewirings, moves and preemptions.
};

// What the ops with one label take of a step.
struct OpTotal {
  std::string label;
  bool is_wait = false;  // For a collective.
  double seconds = 0;
};

// One of a driver's functions.
struct FunctionFacts {
  std::string name;
  int64_t calls = 0;
  Picoseconds healthy_time;  // The mean of those.
  Bytes hbm_peak;
};

struct Report {
  std::string workload;
  std::string summary;
  Topology topology;
  Moment end;
  Picoseconds healthy_step_time;
  Picoseconds last_step_time;
  TimeSpent spent;
  double mfu = 0;
  Bytes hbm_peak;
  LinkBytes link_bytes;
  std::vector<Incident> incidents;
  std::vector<std::string> unfired_faults;
  std::vector<Setting> history;
  std::vector<std::string> replay_flags;
  std::vector<std::string> notices;
  std::optional<CollectiveFacts> collective;
  std::optional<EmbeddingFacts> embeddings;
  std::optional<RunFacts> run;
  std::vector<OpTotal> ops;
  std::vector<FunctionFacts> functions;

  Picoseconds mean_step_time() const { return end.step == 0 ? Picoseconds{} : end.time / end.step; }
  // Against the same steps without faults.
  Picoseconds fault_cost() const {
    return end.time - spent.useful - spent.checkpoints - spent.planned;
  }
  double goodput() const {
    return end.time.count > 0 ? to_seconds(spent.useful) / to_seconds(end.time) : 1;
  }
  int64_t lost_steps() const;
  // For that work of the whole slice, in that time.
  void set_mfu(double flops, Picoseconds time, const Hardware& hardware);
};

std::string to_text(const Report& report);
std::string to_json(const Report& report);
// A hash of all in the JSON report that a replay must give again.
std::string report_digest(const Report& report);
// One object for the sizes of a range.
std::string to_json(const std::vector<Report>& reports);

// The parts that all reports for people are made of.
struct Rows {
  std::string text;

  void add(std::string_view label, const std::string& value);
};
std::string headline(const Report& report);

std::string describe_slice(const Topology& topology);
std::string describe_busiest_link(const LinkBytes& bytes, const Topology& topology);

}  // namespace podemu
