#include "runtime/job/json_counts.h"
#include "runtime/job/report.h"

namespace podemu {
namespace {

void add_run_facts(const Report& report, const RunFacts& run, Json& json) {
  json["processes"] = run.processes;
  json["digest"] = run.digest;
  json["loss"] = run.losses;
  json["checked"] = run.was_checked;
  json["stopped_early"] = run.stopped_early;
  json["host_seconds"] = run.host_seconds;
  json["host_step_seconds"] = run.host_step_seconds;
  json["host_cpu_seconds"] = run.step_cpu.total_seconds;
  if (run.step_cpu.matrix_seconds > 0)
    json["host_matrix_cpu_seconds"] = run.step_cpu.matrix_seconds;
  Json& relayed = json["relayed_bytes"] = Json::object();
  for (ChipId chip; chip.value < std::ssize(run.relayed); ++chip.value) {
    if (run.relayed[chip.value].count > 0)
      relayed[report.topology.describe(chip)] = run.relayed[chip.value].count;
  }
}

void add_collective_facts(const CollectiveFacts& facts, Json& json) {
  json["bytes"] = facts.payload.size.count;
  json["algorithm"] = facts.algorithm;
  json["latency_steps"] = facts.latency_steps;
  json["algbw_bytes_per_second"] = facts.bandwidth(facts.time);
  json["busbw_bytes_per_second"] = facts.bus_bandwidth(facts.time);
  json["bound_seconds"] = to_seconds(facts.bound);
}

Json as_json(const Report& report) {
  Json json;
  json["workload"] = report.workload;
  json["slice"] = report.topology.name();
  json["chips"] = report.topology.chips();
  json["real_hardware"] = report.topology.is_real();
  json["steps"] = report.end.step;
  json["step_seconds"] = to_seconds(report.mean_step_time());
  json["emulated_seconds"] = to_seconds(report.end.time);
  json["mfu"] = report.mfu;
  json["hbm_peak_bytes"] = report.hbm_peak.count;
  add_link_bytes(report.link_bytes, report.topology, json);
  if (report.collective) add_collective_facts(*report.collective, json);
  Json& recoveries = json["recoveries"] = Json::array();
  for (const Incident& incident : report.incidents) {
    if (incident.change.state != FaultState::Active) continue;
    Json& recovery = recoveries.emplace_back();
    recovery["kind"] = incident.fault.kills() ? "reroute" : "none";
    recovery["lost_steps"] = 0;
    recovery["id"] = incident.change.id;
    recovery["fault"] = incident.fault.name;
    recovery["epoch"] = incident.epoch;
    recovery["step"] = incident.moment.step;
    recovery["at_seconds"] = to_seconds(incident.moment.time);
    recovery["pause_seconds"] = to_seconds(incident.pause);
    recovery["resent_bytes"] = incident.resent.count;
  }
  json["fault_cost_seconds"] = to_seconds(report.fault_cost());
  json["unfired_faults"] = report.unfired_faults;
  json["notices"] = report.notices;
  json["replay"] = report.replay_flags;
  if (report.run) add_run_facts(report, *report.run, json);
  return json;
}

}  // namespace

std::string to_json(const Report& report) { return as_json(report).dump(2) + "\n"; }

std::string to_json(const std::vector<Report>& reports) {
  const Report& first = reports.front();
  Json json{{"workload", first.workload},
            {"slice", first.topology.name()},
            {"chips", first.topology.chips()}};
  for (const Report& report : reports) json["sizes"].push_back(as_json(report));
  return json.dump(2) + "\n";
}

}  // namespace podemu
