#include <algorithm>
#include <span>

#include "ici/timing/bounds.h"
#include "runtime/course/course.h"
#include "runtime/course/op_times.h"

namespace podemu {
namespace {

// If the fabric changed during the last step, the bound is that of its best state.
CollectiveFacts collective_facts(const Stage& stage, const Timeline& timeline, Payload payload) {
  CollectiveFacts facts{payload, timeline.last_step_time()};
  if (stage.step().schedules.empty()) return facts;
  const Schedule& schedule = *stage.step().schedules.front();
  facts.algorithm = name(schedule.collective().algorithm);
  facts.latency_steps = timeline.states().back().fabric->prices.front().latency_steps;
  std::vector<Picoseconds> bounds;
  for (const Timeline::State& state : timeline.states()) {
    bounds.push_back(physical_bounds(schedule, stage.topology(), state.fabric->health,
                                     stage.pricer().hardware().ici)
                         .tightest());
  }
  facts.bound = std::ranges::min(bounds);
  return facts;
}

// Whether a job of just that many steps would have gone the same way.
bool is_like_a_shorter_job(const Report& report) {
  return report.spent.checkpoints_saved == 0 &&
         std::ranges::all_of(report.incidents, [&](const Incident& incident) {
           return incident.response.downtime.count == 0 &&
                  incident.response.break_even.value_or(report.end.step) >= report.end.step;
         });
}

}  // namespace

Report Course::report() const {
  const Workload& workload = stage_->workload();

  Report report{.workload = workload.name,
                .summary = workload.summary,
                .topology = stage_->topology(),
                .end = now(),
                .healthy_step_time = healthy_step_time(),
                .last_step_time = timeline_.last_step_time(),
                .spent = spent_,
                .link_bytes = timeline_.link_bytes(),
                .incidents = timeline_.incidents(),
                .history = journal_.history(),
                .notices = timeline_.notices()};
  report.notices.append_range(workload.notices);
  if (workload.has_named_ops) report.ops = slowest_ops({{stage_.get(), 1}});
  if (parties_.calls != nullptr && now().step > 0) {
    const auto calls = std::span(useful_times_).first(first_call_of(now().step));
    report.healthy_step_time = std::ranges::fold_left(calls.subspan(first_call_of(now().step - 1)),
                                                      Picoseconds{}, std::plus{});
    report.last_step_time = last_step_time_;
  }
  if (workload.payload) report.collective = collective_facts(*stage_, timeline_, *workload.payload);
  if (embeddings_.has_steps()) report.embeddings = embeddings_;
  report.set_mfu(workload.flops, report.mean_step_time(), options_.hardware);
  report.hbm_peak = total_size(stage_->step().hbm_at_peak());
  for (const Entry& entry : journal_.entries()) {
    if (entry.has_fired() || entry.kind >= Entry::Kind::Hold) continue;
    const std::string what = entry.is_fault() ? entry.target : std::string(name(entry.kind));
    report.unfired_faults.push_back(what + to_string(entry.onset));
  }

  std::vector<Setting> flags = report.history;
  if (stop_) report.history.push_back({"event", "stop" + to_string(Trigger::at_time(*stop_))});
  if (stop_ && !is_like_a_shorter_job(report)) {
    flags = report.history;
    flags.insert(flags.begin(),
                 {"steps", options_.steps ? std::to_string(last_step()) : "forever"});
  }
  for (const Setting& flag : flags)
    report.replay_flags.insert(report.replay_flags.end(), {"--" + flag.key, flag.value});
  return report;
}

}  // namespace podemu
