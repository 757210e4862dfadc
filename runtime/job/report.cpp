#include "runtime/job/report.h"

#include <fmt/format.h>

#include <limits>

#include "base/text.h"
#include "runtime/job/collective_report.h"

namespace podemu {
namespace {

std::string size_to_text(Int128 count) {
  if (count <= std::numeric_limits<int64_t>::max())
    return to_string(Bytes{static_cast<int64_t>(count)});
  return fmt::format("{:.4g} B", static_cast<double>(count));
}

std::string fault_cost_text(const Report& report) {
  const double healthy = to_seconds(report.end.time - report.fault_cost());
  return fmt::format("{} ({:+.1f}%) and no lost steps; the last step took {}, a healthy one {}",
                     to_string(report.fault_cost()),
                     healthy > 0 ? 100 * to_seconds(report.fault_cost()) / healthy : 0,
                     to_string(report.last_step_time), to_string(report.healthy_step_time));
}

}  // namespace

void Rows::add(std::string_view label, const std::string& value) {
  text += fmt::format("  {:<15}{}\n", label, value);
}

std::string describe_slice(const Topology& topology) {
  return fmt::format("{}, {}{}", topology.name(), counted(topology.chips(), "chip"),
                     topology.is_real() ? "" : " (not real hardware)");
}

std::string headline(const Report& report) {
  return report.workload + " on " + describe_slice(report.topology);
}

std::string describe_busiest_link(const LinkBytes& bytes, const Topology& topology) {
  if (bytes.most() == 0) return "none; no bytes crossed the ICI";
  return fmt::format("{} carried {}, of {} on all links", fault_name(bytes.busiest(), topology),
                     size_to_text(bytes.most()), size_to_text(bytes.total()));
}

std::string describe(const Incident& incident) {
  const std::string fault = fmt::format("{} (fault {})", incident.fault.name, incident.change.id);
  if (incident.change.state == FaultState::Cancelled) return fault + " was healed before it fired";
  const bool fails = incident.change.state == FaultState::Active;
  if (incident.change.trigger.kind == Trigger::Kind::FromStart) {
    const char* effect = incident.fault.kills() ? "routed round" : "in effect";
    return fmt::format("{} is {} from the start", fault, fails ? effect : "healed");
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
  Rows rows{headline(report) + "\n"};
  if (!report.summary.empty()) rows.add("work", report.summary);
  rows.add("steps", fmt::format("{}{}", report.end.step,
                                report.run && report.run->stopped_early ? " (stopped early)" : ""));
  if (report.run && !report.run->losses.empty()) {
    rows.add("loss", fmt::format("{:.4f} -> {:.4f}", report.run->losses.front(),
                                 report.run->losses.back()));
  }
  rows.add("step time", fmt::format("{} emulated, {} in all", to_string(report.mean_step_time()),
                                    to_string(report.end.time)));
  if (report.collective && report.collective->latency_steps > 0) {
    rows.add("algorithm", fmt::format("{}, {}", report.collective->algorithm,
                                      counted(report.collective->latency_steps, "latency step")));
    rows.add("bandwidth", describe(*report.collective));
  }
  if (report.mfu > 0) rows.add("MFU", fmt::format("{:.3g}%", 100 * report.mfu));
  rows.add("HBM peak", to_string(report.hbm_peak) + " a chip");
  rows.add("busiest link", describe_busiest_link(report.link_bytes, report.topology));
  for (const Incident& incident : report.incidents) rows.add("fault", describe(incident));
  for (const std::string& fault : report.unfired_faults) rows.add("fault", fault + " never fired");
  for (const std::string& notice : report.notices) rows.add("note", notice);
  if (!report.replay_flags.empty()) rows.add("fault cost", fault_cost_text(report));
  if (!report.run) return rows.text;

  const RunFacts& run = *report.run;
  if (!report.replay_flags.empty())
    rows.add("replay with",
             fmt::format("--steps {} {}", report.end.step, fmt::join(report.replay_flags, " ")));
  rows.add("digest", run.digest + (run.was_checked ? "; every element checked" : ""));
  rows.add("host", fmt::format("{}, {} a step, {:.2f} s in all", counted(run.processes, "process"),
                               to_string(from_seconds(run.host_step_seconds)), run.host_seconds));
  return rows.text;
}

}  // namespace podemu
