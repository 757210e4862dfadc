#include "runtime/job/job.h"

#include <algorithm>

#include "base/errors.h"
#include "ici/timing/bounds.h"

namespace podemu {
namespace {

FaultBook book_of(const Topology& topology, const JobOptions& options) {
  FaultBook book(topology);
  for (const std::string& fault : options.faults) book.fail(fault);
  for (const std::string& heal : options.heals) {
    if (parse_trigger(heal).trigger.kind == Trigger::Kind::FromStart) {
      throw BadInput("say when to heal '{}', like {}@step=5", heal, heal);
    }
    book.heal(heal);
  }
  return book;
}

Workload prepared(Workload workload, const Topology& topology, const JobOptions& options) {
  for (Program* program : {&workload.start, &workload.step})
    *program = prepare(*program, topology, options.hardware.ici, options.algorithm);
  return workload;
}

void require_coherent(const Workload& workload, const Executable& start, const Executable& step) {
  if (!start.parameters.empty() || start.results != step.parameters) {
    throw BadInput(
        "workload {}: `start` must take nothing, and give exactly the parameters of `step`, in "
        "order",
        workload.name);
  }
  const auto loss = static_cast<size_t>(workload.loss.value_or(0));
  if (workload.loss && (loss >= step.results.size() || step.results[loss].elements() != 1)) {
    throw BadInput("workload {}: its loss must be the number of a scalar result of `step`",
                   workload.name);
  }
}

}  // namespace

Job::Job(Workload workload, Topology topology, JobOptions options)
    : topology_(std::move(topology)),
      options_(std::move(options)),
      workload_(prepared(std::move(workload), topology_, options_)),
      faults_(book_of(topology_, options_)),
      start_(compile(workload_.start, topology_, options_.precision)),
      step_(compile(workload_.step, topology_, options_.precision)),
      pricer_(options_.hardware, topology_, options_.routing, step_) {
  const int64_t steps = options_.steps.value_or(kMostSteps);
  if (steps < 1 || steps > kMostSteps)
    throw BadInput("a job takes from 1 to {} steps, not {}", kMostSteps, steps);
  require_coherent(workload_, start_, step_);
  require_hbm_fits(options_.hardware, step_.hbm_at_peak());
  require_hbm_fits(options_.hardware, start_.hbm_at_peak());

  // Playing the whole job through now finds a cut slice before any chip starts.
  FaultBook faults = faults_;
  Timeline timeline(pricer_, faults);
  while (timeline.now().step < steps) timeline.advance(steps - timeline.now().step);
  healthy_step_time_ = timeline.last_step_time();
  if (!timeline.incidents().empty()) {
    FaultBook none(topology_);
    Timeline healthy(pricer_, none);
    healthy.advance();
    healthy_step_time_ = healthy.last_step_time();
  }
  if (options_.steps) prediction_ = report(timeline, faults);
}

Report Job::predict() const {
  if (!prediction_)
    throw BadInput("a job that runs forever has no report to predict; give --steps a number");
  return *prediction_;
}

Report Job::report(const Timeline& timeline, const FaultBook& faults) const {
  Report report{.workload = workload_.name,
                .summary = workload_.summary,
                .topology = topology_,
                .end = timeline.now(),
                .healthy_step_time = healthy_step_time_,
                .last_step_time = timeline.last_step_time(),
                .link_bytes = timeline.link_bytes(),
                .incidents = timeline.incidents(),
                .replay_flags = faults.replay_flags(),
                .notices = timeline.notices()};
  if (workload_.payload) report.collective = collective_facts(timeline, *workload_.payload);
  const double capacity =
      to_seconds(report.mean_step_time()) * options_.hardware.peak_flops() * topology_.chips();
  if (capacity > 0) report.mfu = workload_.flops / capacity;
  report.hbm_peak = total_size(step_.hbm_at_peak());
  for (const FaultRecord& fault : faults.records()) {
    if (fault.state == FaultState::Scheduled || fault.state == FaultState::Cancelled) {
      report.unfired_faults.push_back(fault.fault.name + to_string(fault.onset));
    }
  }
  return report;
}

// If the fabric changed during the last step, the bound is that of its best state.
CollectiveFacts Job::collective_facts(const Timeline& timeline, Payload payload) const {
  CollectiveFacts facts{payload, timeline.last_step_time()};
  if (step_.schedules.empty()) return facts;
  const Schedule& schedule = *step_.schedules.front();
  facts.algorithm = name(schedule.collective().algorithm);
  facts.latency_steps = timeline.states().back().fabric->prices.front().latency_steps;
  std::vector<Picoseconds> bounds;
  for (const Timeline::State& state : timeline.states())
    bounds.push_back(
        physical_bounds(schedule, topology_, state.fabric->health, options_.hardware.ici)
            .tightest());
  facts.bound = std::ranges::min(bounds);
  return facts;
}

HostNeed Job::host_need() const {
  const Executable checker =
      workload_.check ? compile(*workload_.check, topology_, options_.precision) : Executable();
  HostNeed need;
  Bytes scratch;
  Bytes arena;
  for (const Executable* executable : {&start_, &step_, &checker}) {
    scratch = std::max(scratch, executable->scratch_size);
    arena = std::max(arena, executable->arena_size);
    for (const Step& step : executable->steps) {
      if (step.kernel)
        need.for_each_thread = std::max(need.for_each_thread, step.kernel->host_scratch());
    }
  }
  need.for_each_chip = scratch + arena;
  for (const Buffer& buffer : step_.buffers) {
    if (buffer.home == Buffer::Home::Parameter || buffer.home == Buffer::Home::Result)
      need.for_each_chip += buffer.size;
  }
  return need;
}

}  // namespace podemu
