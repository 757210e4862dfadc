#include "runtime/job/job.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/errors.h"
#include "runtime/course/course.h"
#include "runtime/exec/commands.h"
#include "runtime/job/enrolment.h"

namespace podemu {
namespace {

Journal journal_of(const Topology& topology, const JobOptions& options) {
  for (const std::optional<int64_t> steps : {options.steps, options.checkpoint_every}) {
    if (steps && (*steps < 1 || *steps > kMostSteps))
      throw BadInput("a job and its checkpoints take from 1 to {} steps, not {}", kMostSteps,
                     *steps);
  }
  Journal journal(topology);
  for (const std::string& text : options.rewires) {
    const RewireSpelling rewire(text);
    journal.rewire(rewire.target(), rewire.topology(), rewire.when);
  }
  for (const std::string& fault : options.faults) journal.fail(fault);
  for (const std::string& heal : options.heals) {
    if (parse_trigger(heal).trigger.kind == Trigger::Kind::FromStart) {
      throw BadInput("say when to heal '{}', like {}@step=5", heal, heal);
    }
    journal.heal(heal);
  }
  for (const std::string& event : options.events) journal.plan(event);
  return journal;
}

// Without a distribution, the ids themselves tell more than the first batch does of them.
bool is_quick_to_count(const Stage& stage, int64_t steps) {
  constexpr double kMostIds = 0x1p28;  // A few seconds.
  constexpr double kIdsForAPair = 16;  // What pricing costs, in those.
  constexpr double kIdsForAStep = 1e4;
  if (stage.step().lookups.empty() || stage.workload().feed.distribution) return false;
  const double chips = stage.topology().chips();
  double ids = kIdsForAStep;
  for (const LookupSite& site : stage.step().lookups)
    ids += (static_cast<double>(site.layout->room_for_ids()) + kIdsForAPair * chips) * chips;
  return ids * static_cast<double>(steps) <= kMostIds;
}

}  // namespace

Job::Job(Workload workload, Topology topology, JobOptions options)
    : options_(std::move(options)),
      journal_(journal_of(topology, options_)),
      unprepared_(options_.rebuild ? std::nullopt : std::optional(workload)),
      first_(std::make_shared<Stage>(std::move(workload), std::move(topology), options_)) {
  for (const Entry& entry : journal_.entries()) {
    if (entry.topology) stage_for(*entry.topology);
  }
  // This finds what the job would not survive, before any chip starts.
  try {
    prediction_ = play_through(false);
  } catch (const JobFailure&) {
    // With lookups its times are not exact, so the real steps may get past a timed fault.
    if (step().lookups.empty() || !journal_.next_timed(Journal::Scope::All)) throw;
    predicted_failure_ = std::current_exception();
  }
}

std::optional<Report> Job::play_through(bool counts_ids) const {
  // On a whole pod, a job to which nothing happens has no need of a controller.
  std::optional<PrivatePod> pod;
  if (!journal_.entries().empty() || options_.pod != PodSpec{}) pod.emplace(*this);
  Course course(*this, {.link = pod ? &pod->link() : nullptr, .counts_ids = counts_ids});
  for (Course::Turn turn = Course::Turn::Busy; turn != Course::Turn::Done;) {
    turn = course.turn(kMostSteps);
    if (turn == Course::Turn::Held) pod->release();
    if (turn == Course::Turn::Waiting) throw JobFailure("{}", course.describe_wait());
    if (turn == Course::Turn::Queued) {
      throw JobFailure(
          "in step {}, the pod has no healthy room for slice {}; leave out a fault, or use a "
          "smaller slice or a larger pod",
          course.timeline().now().step, topology().name());
    }
  }
  return options_.steps || course.was_stopped() ? std::optional(course.report()) : std::nullopt;
}

std::shared_ptr<const Stage> Job::stage_for(const Topology& topology) const {
  constexpr size_t kKept = 4;
  const auto fits = [&](const std::shared_ptr<const Stage>& stage) {
    return stage->topology().name() == topology.name() &&
           stage->topology().fingerprint() == topology.fingerprint();
  };
  if (fits(first_)) return first_;
  if (const auto known = std::ranges::find_if(later_, fits); known != later_.end()) return *known;
  later_.push_front(std::make_shared<Stage>(unprepared_ ? *unprepared_ : options_.rebuild(topology),
                                            topology, options_));
  if (later_.size() > kKept) later_.pop_back();
  return later_.front();
}

Report Job::predict() const {
  const bool counts_ids = options_.steps && is_quick_to_count(*first_, *options_.steps);
  if (predicted_failure_ && !counts_ids) std::rethrow_exception(predicted_failure_);
  std::optional<Report> report = counts_ids ? play_through(true) : prediction_;
  if (!report)
    throw BadInput("a job that runs forever has no report to predict; give --steps a number");
  if (!counts_ids && !step().lookups.empty() && !workload().feed.distribution)
    report->notices.emplace_back(
        "the first batch stands for all; with fewer steps, each would be counted");
  return *report;
}

std::string Job::fingerprint() const {
  constexpr std::array<std::string_view, 3> kPrecisions{"default", "high", "highest"};
  std::string identity = workload().identity;
  if (identity.empty()) {
    identity = "programs " + checksum_of({encode(command::Load{workload().start}),
                                          encode(command::Load{workload().step})});
  }
  return fmt::format("{}: {}, precision {}", workload().name, identity,
                     kPrecisions[static_cast<size_t>(options_.precision)]);
}

}  // namespace podemu
