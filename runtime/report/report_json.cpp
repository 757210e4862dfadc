#include "base/checksum.h"
#include "runtime/report/json_counts.h"
#include "runtime/report/report.h"

namespace podemu {
namespace {

void add_run_facts(const Report& report, const RunFacts& run, Json& json) {
  json["processes"] = run.processes;
  json["digest"] = run.digest;
  json["report_digest"] = report_digest(report);
  json["loss"] = run.losses;
  json["checked"] = run.was_checked;
  json["stopped_early"] = run.stopped_early;
  json["failed_checkpoints"] = run.failed_saves;
  json["host_seconds"] = run.host_seconds;
  json["host_step_seconds"] = run.host_step_seconds;
  json["host_cpu_seconds"] = run.step_cpu.total_seconds;
  if (run.step_cpu.matrix_seconds > 0)
    json["host_matrix_cpu_seconds"] = run.step_cpu.matrix_seconds;
  json["instruction_set"] = name(run.instruction_set);
  for (const HostShare& host : run.hosts)
    json["hosts"].push_back({{"name", host.name}, {"chips", host.chips}});
  json["network_bytes"] = run.network.bytes.count;
  json["network_packets"] = run.network.packets;
  json["network_messages"] = run.network.messages;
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

Json as_json(const EmbeddingFacts& facts, const Topology& topology) {
  Json json{{"unit", name(facts.unit())}, {"table_bytes", facts.size().count}};
  for (const auto& [sharding, tables] : facts.shardings())
    json["tables"][std::string(name(sharding))] = tables;
  json["ids_per_step"] = facts.ids();
  json["updated_rows_per_step"] = facts.updated_rows();
  json["skew"] = facts.skew();
  json["deduplication_gain"] = facts.deduplication_gain();
  json["hottest_core"] = {{"chip", topology.describe(facts.hottest_chip())},
                          {"core", facts.hottest_core()},
                          {"load", facts.hottest_load()}};
  json["all_to_all_share"] = facts.exchange_share();
  json["passes"] = facts.passes();
  return json;
}

Json as_json(const Incident& incident) {
  const Response& response = incident.response;
  const bool is_noticed = !response.noticed_by.empty();
  Json json{{"kind", response.kind}, {"lost_steps", response.lost_steps}};
  if (incident.is_fault()) {
    json["id"] = incident.number;
    json["fault"] = incident.target;
  } else if (!incident.target.empty()) {
    json["slice"] = incident.target;
  }
  json["epoch"] = incident.epoch;
  json["step"] = incident.moment.step;
  json["at_seconds"] = to_seconds(incident.moment.time);
  json["pause_seconds"] = to_seconds(incident.pause);
  json["resent_bytes"] = incident.resent.count;
  json["noticed_by"] = is_noticed ? Json(response.noticed_by) : Json();
  json["noticed_seconds"] = is_noticed ? Json(to_seconds(response.noticed_after)) : Json();
  json["downtime_seconds"] = to_seconds(response.downtime);
  json["break_even_steps"] = response.break_even ? Json(*response.break_even) : Json();
  json["note"] = response.note;
  return json;
}

// All that does not depend on the host.
Json emulated_facts(const Report& report) {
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
  if (report.embeddings) json["embeddings"] = as_json(*report.embeddings, report.topology);
  json["recoveries"] = json["events"] = Json::array();
  for (const Incident& incident : report.incidents) {
    const bool is_mishap = incident.is_fault() || incident.kind == Entry::Kind::Restart;
    if (incident.is_onset()) json[is_mishap ? "recoveries" : "events"].push_back(as_json(incident));
  }
  json["lost_steps"] = report.lost_steps();
  json["goodput"] = report.goodput();
  json["checkpoints"] = report.spent.checkpoints_saved;
  json["checkpoint_seconds"] = to_seconds(report.spent.checkpoints);
  json["fault_cost_seconds"] = to_seconds(report.fault_cost());
  json["notices"] = report.notices;
  return json;
}

Json as_json(const Report& report) {
  Json json = emulated_facts(report);
  for (const FunctionFacts& function : report.functions) {
    json["functions"].push_back({{"name", function.name},
                                 {"calls", function.calls},
                                 {"seconds", to_seconds(function.healthy_time)},
                                 {"hbm_peak_bytes", function.hbm_peak.count}});
  }
  for (const OpTotal& op : report.ops)
    json["ops"].push_back({{"name", op.label}, {"is_wait", op.is_wait}, {"seconds", op.seconds}});
  json["unfired_faults"] = report.unfired_faults;
  json["replay"] = report.replay_flags;
  if (report.run) add_run_facts(report, *report.run, json);
  return json;
}

}  // namespace

// A replay leaves out the faults that never fired, and so may number the others differently.
// It may read a wiring from another path.
std::string report_digest(const Report& report) {
  constexpr size_t kLength = 16;
  Json json = emulated_facts(report);
  for (Json& recovery : json["recoveries"]) recovery.erase("id");
  for (Json& event : json["events"]) event.erase("slice");
  if (report.run) json["values"] = {report.run->digest, report.run->losses};
  return checksum_of({json.dump()}).substr(0, kLength);
}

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
