#include "runtime/job/run.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/course/course.h"
#include "runtime/driven/desk.h"
#include "runtime/job/chip_values.h"
#include "runtime/job/enrolment.h"
#include "runtime/job/membership.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Turn = Course::Turn;

int chip_processes(const RunOptions& options) {
  return launch_rank().processes - (options.lead_has_chips ? 0 : 1);
}

// The lead's loop: it gives a course its turns, and deals with all that takes host time.
class Lead {
 public:
  // `course_link` is the job's `link`, except for a job of a series.
  Lead(const Job& job, const RunOptions& options, Pod& pod, JobLink& link, JobLink& course_link,
       Clock::time_point started)
      : job_(job),
        options_(options),
        pod_(pod),
        link_(link),
        is_of_a_series_(&link != &course_link),
        started_(started),
        desk_(options.drivers_folder.empty()
                  ? nullptr
                  : std::make_unique<Desk>(job, pod, options.drivers_folder,
                                           options.checkpoint_folder(),
                                           [this] { return report(); })),
        own_values_(desk_ ? nullptr
                          : std::make_unique<ChipValues>(job, pod, options.checkpoint_folder())),
        values_(desk_ ? static_cast<PodValues&>(desk_->values()) : *own_values_),
        course_(job, {.link = &course_link,
                      .values = &values_,
                      .calls = desk_ ? &desk_->script() : nullptr}) {}

  // Says whether it got to its end. If not, it is to be started again.
  bool run() {
    constexpr auto kOrderInterval = 20ms;
    Clock::time_point due = Clock::now();
    for (Turn turn = Turn::Busy; turn != Turn::Done;) {
      link_.listen();
      if (is_stopping()) course_.stop();
      const Clock::time_point now = Clock::now();
      const Turn before = std::exchange(turn, course_.turn(now >= due || is_stopping() ? 1 : 0));
      if (desk_) desk_->note_progress(course_.calls_done());
      if (turn == Turn::Stepped) {
        due = now + options_.pace;
        if (!desk_) show_progress();
        if (is_of_a_series_) {
          link_.move_to({course_.timeline().now(), course_.timeline().last_step_time()});
          link_.tell();
        }
      }
      if (turn == Turn::Waiting) wait_for_repair(before != turn);
      if (turn == Turn::Queued && before != turn) log("the job has no chips, and waits for some");
      if (options_.is_submitted && gives_way(turn)) return false;
      const Clock::time_point end = now + kOrderInterval;
      if (turn == Turn::Idle && desk_) {
        desk_->attend(due, end);
      } else if (turn >= Turn::Idle && turn != Turn::Done) {
        pod_.idle_until(turn == Turn::Idle ? std::min(due, end) : end);
      }
    }
    return true;
  }

  std::optional<Report> finish() {
    if (!course_.is_whole()) {
      log("the job was cancelled while it had no chips");
      return std::nullopt;
    }
    if (!options_.checkpoint_dir.empty()) save_last_checkpoint();
    return report();
  }

  bool is_stopping() const {
    return options_.should_stop() || link_.is_stopping() || (desk_ && desk_->has_lost_driver());
  }

 private:
  Report report() {
    Report report = course_.report();
    if (desk_) {
      pod_.idle_during(
          [&] { desk_->script().describe(course_.call_times(), desk_->values().stage(), report); });
    }
    report.run = values_.finish(course_.bytes_computed(),
                                course_.timeline().states().back().fabric->tables->routes);
    report.run->stopped_early = job_.options().steps && course_.was_stopped();
    report.run->processes = chip_processes(options_);
    report.run->host_seconds = std::chrono::duration<double>(Clock::now() - started_).count();
    return report;
  }

  // It is not on the job's clock, and so is free.
  bool save_last_checkpoint() {
    const Moment& now = course_.timeline().now();
    const bool has_saved = values_.has_saved(now.step) || values_.save(now);
    for (const std::string& remark : values_.take_remarks()) log_line(remark);
    return has_saved;
  }

  void wait_for_repair(bool has_just_begun) {
    if (has_just_begun) {
      waiting_since_ = Clock::now();
      log("no spare is free; the job waits up to {} s for a repair", options_.repair_timeout / 1s);
    }
    if (Clock::now() - waiting_since_ > options_.repair_timeout)
      throw JobFailure("{}", course_.describe_wait());
  }

  // A submitted job holds no processes while it is queued, and none that outlive their controller.
  bool gives_way(Turn turn) {
    if (turn == Turn::Queued) {
      pod_.idle_during([&] { link_.leave(); });
      return true;
    }
    const bool is_alone = link_.silence() > options_.hang_timeout;
    const bool is_between_steps = turn != Turn::Busy && turn != Turn::Done && course_.is_whole() &&
                                  course_.timeline().now().step != job_.options().steps;
    if ((!is_alone && !link_.should_park()) || (!is_between_steps && turn != Turn::Waiting))
      return false;
    log("the controller is going or gone; the job will go on when it is back");
    const bool has_saved = is_between_steps && save_last_checkpoint();
    if (!is_alone) pod_.idle_during([&] { link_.park(has_saved); });
    return true;
  }

  void show_progress() {
    constexpr auto kLineInterval = 500ms;
    const Clock::time_point now = Clock::now();
    const Timeline& timeline = course_.timeline();
    if (timeline.is_halted() || (now < next_line_ && timeline.now().step != job_.options().steps))
      return;
    next_line_ = now + kLineInterval;
    const std::optional<double> loss = course_.loss();
    log("step {:<6}{}  emulated {}", timeline.now().step - 1,
        loss ? fmt::format("  loss {:.4f}", *loss) : "", to_string(timeline.last_step_time()));
  }

  const Job& job_;
  const RunOptions& options_;
  Pod& pod_;
  JobLink& link_;
  bool is_of_a_series_;
  Clock::time_point started_;
  std::unique_ptr<Desk> desk_;
  std::unique_ptr<ChipValues> own_values_;
  PodValues& values_;
  Course course_;
  Clock::time_point waiting_since_;
  Clock::time_point next_line_;
};

// A job that ends well has its report, whether or not its controller is still there.
void tell_end(JobLink& link, const std::vector<Report>& reports, const std::string& error) try {
  const bool has_one = reports.size() == 1;
  link.end(has_one ? to_json(reports[0]) : "",
           has_one ? reports[0].history : std::vector<Setting>(), error);
} catch (const JobFailure&) {
  return;
}

// None if the job is to be started again.
std::optional<std::vector<Report>> lead(const Series& jobs, const RunOptions& options, Pod& pod,
                                        JobLink& link, Clock::time_point started) {
  const Topology& topology = jobs.back()->topology();
  const int processes = chip_processes(options);
  const HostNeed need = jobs.back()->stage()->host_need();
  for (const HostShare& host : pod.hosts()) host.require_room(need);
  log("{} is running on {}: {} in {}{}", options.name, topology.name(),
      counted(topology.chips(), "chip"), counted(processes, "process"),
      pod.hosts().size() > 1 ? " on " + counted(std::ssize(pod.hosts()), "host") : "");
  for (const std::string& notice : jobs.back()->workload().notices) log_line(notice);
  if (!topology.is_real()) log("this is not a slice that a real pod can make");
  if (!options.checkpoint_dir.empty())
    CheckpointFolder(options.checkpoint_dir, jobs[0]->fingerprint());

  if (jobs.size() > 1) link.attach(std::make_shared<Journal>(topology), {});
  std::vector<Report> reports;
  for (const Job* job : jobs) {
    std::optional<PrivatePod> own;
    Lead loop(*job, options, pod, link, jobs.size() > 1 ? own.emplace(*job).link() : link, started);
    if (!loop.run()) return std::nullopt;
    if (std::optional<Report> report = loop.finish()) reports.push_back(std::move(*report));
    started = Clock::now();
    if (loop.is_stopping()) break;
  }
  return reports;
}

}  // namespace

void follow_lead(const RunOptions& options) {
  serve_chips(*join_world(options.hang_timeout), options.hang_timeout);
}

std::optional<Report> run(const Job& job, const RunOptions& options) {
  std::vector<Report> reports = run(Series{&job}, options);
  return reports.empty() ? std::nullopt : std::optional(std::move(reports.front()));
}

std::vector<Report> run(const Series& jobs, const RunOptions& options) {
  if (launch_rank().process != 0) {
    follow_lead(options);
    return {};
  }
  const Clock::time_point started = Clock::now();
  refuse_lone_copies();
  const Membership membership(jobs, options, chip_processes(options));
  JobLink link(membership.channel());
  std::optional<std::vector<Report>> reports;
  try {
    PodLayout layout{.lead_has_chips = options.lead_has_chips};
    if (!launch_rank().is_on_one_host) layout.traffic = jobs.back()->stage()->healthy_step_bytes();
    const std::unique_ptr<World> world = join_world(options.hang_timeout);
    Pod pod(*world, jobs.back()->topology(), options.hang_timeout, layout);
    reports = lead(jobs, membership.options(), pod, link, started);
  } catch (const std::exception& error) {
    tell_end(link, {}, error.what());
    throw;
  }
  if (reports) tell_end(link, *reports, "");
  return reports.value_or(std::vector<Report>());
}

}  // namespace podemu
