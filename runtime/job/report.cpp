#include "runtime/job/report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <limits>

#include "base/text.h"

namespace podemu {
namespace {

using Json = nlohmann::ordered_json;

constexpr Int128 kLargestCount = std::numeric_limits<int64_t>::max();

Json count_to_json(Int128 count) {
  return count <= kLargestCount ? Json(static_cast<int64_t>(count))
                                : Json(static_cast<double>(count));
}

std::string size_to_text(Int128 count) {
  if (count <= kLargestCount) return to_string(Bytes{static_cast<int64_t>(count)});
  return fmt::format("{:.4g} B", static_cast<double>(count));
}

std::string busiest_link_text(const Report& report) {
  const LinkBytes& bytes = report.link_bytes;
  if (bytes.most() == 0) return "none; no bytes crossed the ICI";
  return fmt::format("{} carried {}, of {} on all links",
                     fault_name(bytes.busiest(), report.topology), size_to_text(bytes.most()),
                     size_to_text(bytes.total()));
}

std::string fault_cost_text(const Report& report) {
  const double healthy = to_seconds(report.end.time - report.fault_cost());
  return fmt::format("{} ({:+.1f}%) and no lost steps; the last step took {}, a healthy one {}",
                     to_string(report.fault_cost()),
                     healthy > 0 ? 100 * to_seconds(report.fault_cost()) / healthy : 0,
                     to_string(report.last_step_time), to_string(report.healthy_step_time));
}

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

}  // namespace

std::string describe(const Incident& incident, const Topology& topology) {
  const std::string fault =
      fmt::format("{} (fault {})", fault_name(incident.link, topology), incident.change.id);
  if (incident.change.state == FaultState::Cancelled) return fault + " was healed before it fired";
  const bool fails = incident.change.state == FaultState::Active;
  if (incident.change.trigger.kind == Trigger::Kind::FromStart) {
    return fmt::format("{} is {} from the start", fault, fails ? "routed round" : "healed");
  }
  const std::string resent = incident.resent.count > 0
                                 ? fmt::format("; {} was sent again", to_string(incident.resent))
                                 : "";
  const std::string effect =
      incident.pause.count > 0 ? "rerouted in " + to_string(incident.pause) : "no pause";
  return fmt::format("{} {} in step {} at {}: epoch {}, {}{}", fault, fails ? "failed" : "healed",
                     incident.moment.step, to_string(incident.moment.time), incident.epoch, effect,
                     resent);
}

std::string to_text(const Report& report) {
  std::string text = fmt::format("{} on {}, {}\n", report.workload, report.topology.name(),
                                 counted(report.topology.chips(), "chip"));
  const auto row = [&](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<15}{}\n", label, value);
  };
  if (!report.summary.empty()) row("work", report.summary);
  row("steps", fmt::format("{}{}", report.end.step,
                           report.run && report.run->stopped_early ? " (stopped early)" : ""));
  if (report.run && !report.run->losses.empty()) {
    row("loss",
        fmt::format("{:.4f} -> {:.4f}", report.run->losses.front(), report.run->losses.back()));
  }
  row("step time", fmt::format("{} emulated, {} in all", to_string(report.mean_step_time()),
                               to_string(report.end.time)));
  if (report.mfu > 0) row("MFU", fmt::format("{:.3g}%", 100 * report.mfu));
  row("HBM peak", to_string(report.hbm_peak) + " a chip");
  row("busiest link", busiest_link_text(report));
  for (const Incident& incident : report.incidents)
    row("fault", describe(incident, report.topology));
  for (const std::string& fault : report.unfired_faults) row("fault", fault + " never fired");
  if (!report.replay_flags.empty()) row("fault cost", fault_cost_text(report));
  if (!report.run) return text;

  const RunFacts& run = *report.run;
  if (!report.replay_flags.empty())
    row("replay with",
        fmt::format("--steps {} {}", report.end.step, fmt::join(report.replay_flags, " ")));
  row("digest", run.digest + (run.was_checked ? "; every element checked" : ""));
  row("host", fmt::format("{}, {} a step, {:.2f} s in all", counted(run.processes, "process"),
                          to_string(from_seconds(run.host_step_seconds)), run.host_seconds));
  return text;
}

std::string to_json(const Report& report) {
  const LinkBytes& bytes = report.link_bytes;
  Json json;
  json["workload"] = report.workload;
  json["slice"] = report.topology.name();
  json["chips"] = report.topology.chips();
  json["steps"] = report.end.step;
  json["step_seconds"] = to_seconds(report.mean_step_time());
  json["emulated_seconds"] = to_seconds(report.end.time);
  json["mfu"] = report.mfu;
  json["hbm_peak_bytes"] = report.hbm_peak.count;
  json["link_bytes_total"] = count_to_json(bytes.total());
  json["link_bytes_max"] = count_to_json(bytes.most());
  json["busiest_link"] =
      bytes.most() > 0 ? Json(fault_name(bytes.busiest(), report.topology)) : Json();
  Json& recoveries = json["recoveries"] = Json::array();
  for (const Incident& incident : report.incidents) {
    if (incident.change.state != FaultState::Active) continue;
    Json& recovery = recoveries.emplace_back();
    recovery["kind"] = "reroute";
    recovery["lost_steps"] = 0;
    recovery["id"] = incident.change.id;
    recovery["fault"] = fault_name(incident.link, report.topology);
    recovery["epoch"] = incident.epoch;
    recovery["step"] = incident.moment.step;
    recovery["at_seconds"] = to_seconds(incident.moment.time);
    recovery["pause_seconds"] = to_seconds(incident.pause);
    recovery["resent_bytes"] = incident.resent.count;
  }
  json["fault_cost_seconds"] = to_seconds(report.fault_cost());
  json["unfired_faults"] = report.unfired_faults;
  json["replay"] = report.replay_flags;
  if (report.run) add_run_facts(report, *report.run, json);
  return json.dump(2) + "\n";
}

}  // namespace podemu
