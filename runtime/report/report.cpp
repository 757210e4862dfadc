#include "runtime/report/report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "base/text.h"
#include "runtime/report/collective_report.h"

namespace podemu {
namespace {

std::string size_to_text(Int128 count) {
  if (count <= std::numeric_limits<int64_t>::max())
    return to_string(Bytes{static_cast<int64_t>(count)});
  return fmt::format("{:.4g} B", static_cast<double>(count));
}

std::string fault_cost_text(const Report& report) {
  const double healthy = to_seconds(report.end.time - report.fault_cost());
  return fmt::format(
      "{} ({:+.1f}%) and {}; the last step took {}, a healthy one {}",
      to_string(report.fault_cost()),
      healthy > 0 ? 100 * to_seconds(report.fault_cost()) / healthy : 0,
      report.lost_steps() == 0 ? "no lost steps" : counted(report.lost_steps(), "lost step"),
      to_string(report.last_step_time), to_string(report.healthy_step_time));
}

void add_incident(const Incident& incident, Rows& rows) {
  rows.add(incident.is_fault() ? "fault" : "event", describe(incident));
  if (incident.is_fault() && incident.is_onset()) rows.add("", describe_alarm(incident));
  if (const std::string cost = describe_cost(incident); !cost.empty()) rows.add("", cost);
}

void add_embeddings(const EmbeddingFacts& facts, const Topology& topology, Rows& rows) {
  constexpr std::array kUnits{"SparseCores", "TensorCores", "hosts"};
  std::vector<std::string> shardings;
  for (const auto& [sharding, tables] : facts.shardings())
    shardings.push_back(fmt::format(
        "{} {}{}", tables, sharding == TableSharding::Replicated ? "" : "by ", name(sharding)));
  rows.add("tables",
           fmt::format("{}; {} with the optimizer's state, on the {}", fmt::join(shardings, ", "),
                       to_string(facts.size()), kUnits[static_cast<size_t>(facts.unit())]));
  rows.add("lookups", fmt::format("{:.0f} ids a step, in {}{}; {:.0f} rows updated", facts.ids(),
                                  facts.passes() > 1 ? "up to " : "",
                                  counted(facts.passes(), "pass"), facts.updated_rows()));
  rows.add("skew",
           fmt::format("{:.3g}x the mean would fall on one core, without merging", facts.skew()));
  rows.add("deduplication",
           fmt::format("{:.3g}x fewer rows are fetched and sent", facts.deduplication_gain()));
  rows.add("hottest core",
           fmt::format("core {} of chip {}; after merging, {:.3g}x the mean falls on one",
                       facts.hottest_core(), topology.describe(facts.hottest_chip()),
                       facts.hottest_load()));
  rows.add("all-to-all",
           fmt::format("{:.3g}% of the step{}", 100 * facts.exchange_share(),
                       facts.unit() == EmbeddingUnit::Host && facts.exchange_share() > 0
                           ? ", over the DCN"
                           : ""));
}

void add_breakdown(const Report& report, Rows& rows) {
  constexpr int kOpsShown = 5;
  for (const FunctionFacts& function : report.functions) {
    rows.add("function", fmt::format("{}: {} of {}", function.name, counted(function.calls, "call"),
                                     to_string(function.healthy_time)));
  }
  double all = 0;
  for (const OpTotal& op : report.ops) all += op.seconds;
  for (const auto [rank, op] : report.ops | std::views::take(kOpsShown) | std::views::enumerate) {
    rows.add(rank == 0 ? "slowest ops" : "",
             fmt::format("{:4.1f}% {}{}", 100 * op.seconds / all, op.is_wait ? "waiting for " : "",
                         op.label));
  }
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

int64_t Report::lost_steps() const {
  int64_t steps = 0;
  for (const Incident& incident : incidents) steps += incident.response.lost_steps;
  return steps;
}

void Report::set_mfu(double flops, Picoseconds time, const Hardware& hardware) {
  const double capacity = to_seconds(time) * hardware.peak_flops() * topology.chips();
  if (capacity > 0) mfu = flops / capacity;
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
  if (report.embeddings) add_embeddings(*report.embeddings, report.topology, rows);
  if (report.mfu > 0) rows.add("MFU", fmt::format("{:.3g}%", 100 * report.mfu));
  rows.add("HBM peak", to_string(report.hbm_peak) + " a chip");
  rows.add("busiest link", describe_busiest_link(report.link_bytes, report.topology));
  add_breakdown(report, rows);
  if (report.spent.checkpoints_saved > 0) {
    rows.add("checkpoints", fmt::format("{}, in {}", report.spent.checkpoints_saved,
                                        to_string(report.spent.checkpoints)));
  }
  for (const Incident& incident : report.incidents) add_incident(incident, rows);
  for (const std::string& fault : report.unfired_faults) rows.add("fault", fault + " never fired");
  for (const std::string& notice : report.notices) rows.add("note", notice);
  if (std::ranges::any_of(report.incidents, &Incident::is_fault) || report.fault_cost().count > 0)
    rows.add("fault cost", fault_cost_text(report));
  if (report.goodput() != 1) rows.add("goodput", fmt::format("{:.3g}%", 100 * report.goodput()));
  if (!report.run) return rows.text;

  const RunFacts& run = *report.run;
  if (!report.replay_flags.empty() && report.functions.empty()) {
    const bool has_steps = report.replay_flags[0] == "--steps";
    rows.add("replay with",
             fmt::format("{}{}", has_steps ? "" : fmt::format("--steps {} ", report.end.step),
                         fmt::join(report.replay_flags, " ")));
  }
  if (run.failed_saves > 0)
    rows.add("warning", counted(run.failed_saves, "checkpoint") + " could not be saved");
  rows.add("digest", run.digest + (run.was_checked ? "; every element checked" : ""));
  rows.add("host", fmt::format("{}, {} a step, {:.2f} s in all", counted(run.processes, "process"),
                               to_string(from_seconds(run.host_step_seconds)), run.host_seconds));
  if (run.hosts.size() > 1) {
    rows.add("network", fmt::format("{} between {}, in {}", to_string(run.network.bytes),
                                    counted(std::ssize(run.hosts), "host"),
                                    counted(run.network.messages, "message")));
  }
  return rows.text;
}

}  // namespace podemu
