#include "runtime/job/run.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "ocs/rpc/clients.h"
#include "ocs/rpc/server.h"
#include "runtime/exec/pod.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// The lead's loop: take orders, have the timeline grant a step, run it, and report.
class Driver {
 public:
  Driver(const Job& job, const RunOptions& options, Pod& pod, JobLink& link)
      : job_(job),
        options_(options),
        pod_(pod),
        link_(link),
        faults_(job.faults()),
        timeline_(job.timeline(faults_)) {}

  Report run() {
    const Workload& workload = job_.workload();
    const Precision precision = job_.options().precision;
    const int step = pod_.load(workload.step, precision);
    state_ = pod_.execute(pod_.load(workload.start, precision), {});
    for (size_t i = 0; i < job_.step().results.size(); ++i) {
      const std::optional<int> parameter = job_.step().replaced_parameters[i];
      results_.push_back(parameter ? state_[*parameter] : pod_.put_zeros(job_.step().results[i]));
    }
    const PodUsage before = pod_.usage();
    for (Clock::time_point due = Clock::now(); has_steps_left() && wait_until(due);) {
      due = Clock::now() + options_.pace;
      run_step(step);
    }
    pod_.set_step(std::nullopt);

    Report report = job_.report(timeline_, faults_);
    PodUsage after = pod_.usage();
    after.traffic.links.add(before.traffic.links, -1);
    check(after.traffic.links == report.link_bytes, "the links carried the bytes that were priced");
    facts_.relayed = after.traffic.relayed;
    for (size_t chip = 0; chip < facts_.relayed.size(); ++chip)
      facts_.relayed[chip] -= before.traffic.relayed[chip];
    facts_.step_cpu = {after.cpu.total_seconds - before.cpu.total_seconds,
                       after.cpu.matrix_seconds - before.cpu.matrix_seconds};
    facts_.stopped_early = job_.options().steps && has_steps_left();
    finish();
    report.run = std::move(facts_);
    for (const Handle handle : everything()) pod_.free(handle);
    return report;
  }

  bool was_stopped() const { return stopping_ || options_.should_stop(); }

 private:
  bool has_steps_left() const {
    return timeline_.now().step < job_.options().steps.value_or(kMostSteps);
  }

  // Obeys the controller meanwhile. Returns false if the job is to stop. A change of the fabric
  // belongs to the step that follows it, so that step still runs, and a replay gives the same
  // report.
  bool wait_until(Clock::time_point due) {
    constexpr auto kOrderInterval = 20ms;
    const size_t earlier_incidents = timeline_.incidents().size();
    while (true) {
      for (const Order& order : link_.take_orders()) {
        stopping_ = stopping_ || order.kind == Order::Kind::Stop;
        faults_.obey(order);
      }
      if (was_stopped()) return timeline_.incidents().size() > earlier_incidents;
      while_in_touch([&] { timeline_.settle(); });
      announce();
      const Clock::time_point now = Clock::now();
      if (now >= due) return true;
      pod_.idle_until(std::min(due, now + kOrderInterval));
    }
  }

  // A change of the fabric may take seconds to route, and the other processes must not take the
  // lead for lost meanwhile.
  void while_in_touch(const std::function<void()>& move_timeline) {
    if (!has_followers_ || (!faults_.due(timeline_.now()) && !faults_.next_timed()))
      return move_timeline();
    std::future<void> moved = std::async(std::launch::async, move_timeline);
    while (moved.wait_for(20ms) != std::future_status::ready) pod_.idle_until(Clock::now());
    moved.get();
  }

  void run_step(int program) {
    const Clock::time_point started = Clock::now();
    const int64_t number = timeline_.now().step;
    pod_.set_step(number);
    const Grant* grant = nullptr;
    while_in_touch([&] { grant = &timeline_.advance(); });
    results_ = pod_.execute(program, state_, *grant, results_);
    if (const std::optional<int> loss = job_.workload().loss) {
      progress_.loss = facts_.losses.emplace_back(pod_.get(results_[*loss], {0}).values()[0]);
      if (!std::isfinite(facts_.losses.back())) {
        throw JobFailure("the loss of step {} is {}; lower the learning rate", number,
                         facts_.losses.back());
      }
    }
    // An endless job keeps only its latest times.
    constexpr size_t kTimesKept = 1 << 16;
    if (host_times_.size() < kTimesKept) host_times_.emplace_back();
    host_times_[number % kTimesKept] = seconds_since(started);

    progress_.steps_done = timeline_.now().step;
    progress_.emulated_seconds = to_seconds(timeline_.now().time);
    progress_.step_seconds = to_seconds(timeline_.last_step_time());
    announce();
    show_progress(number);
  }

  void announce() {
    std::vector<FaultChange> changes;
    for (; announced_ < timeline_.incidents().size(); ++announced_) {
      const Incident& incident = timeline_.incidents()[announced_];
      log_line(describe(incident));
      changes.push_back(incident.change);
    }
    for (; noticed_ < timeline_.notices().size(); ++noticed_)
      log_line(timeline_.notices()[noticed_]);
    link_.report(progress_, changes);
  }

  void show_progress(int64_t step) {
    constexpr auto kLineInterval = 500ms;
    const Clock::time_point now = Clock::now();
    if (now < next_line_ && has_steps_left()) return;
    next_line_ = now + kLineInterval;
    log("step {:<6}{}  emulated {}", step,
        progress_.loss ? fmt::format("  loss {:.4f}", *progress_.loss) : "",
        to_string(timeline_.last_step_time()));
  }

  std::vector<Handle> everything() const {
    std::vector<Handle> everything = state_;
    for (const Handle handle : results_) {
      if (std::ranges::count(state_, handle) == 0) everything.push_back(handle);
    }
    return everything;
  }

  void finish() {
    facts_.digest = pod_.digest(everything());
    if (host_times_.empty()) return;
    const auto middle = host_times_.begin() + std::ssize(host_times_) / 2;
    std::ranges::nth_element(host_times_, middle);
    facts_.host_step_seconds = *middle;

    const std::optional<Program>& checker = job_.workload().check;
    if (!checker) return;
    // The check is no part of the job, but its traffic too must keep off dead links.
    const auto tables =
        std::make_shared<Tables>(Tables{timeline_.states().back().fabric->tables->routes});
    const std::vector<Handle> verdict = pod_.execute(pod_.load(*checker), results_, {{tables}});
    const double wrong = pod_.get(verdict.at(0), {0}).values().at(0);
    if (wrong != 0)
      throw JobFailure("{} elements of the result are wrong; please report it", wrong);
    facts_.was_checked = true;
  }

  const Job& job_;
  const RunOptions& options_;
  Pod& pod_;
  JobLink& link_;
  FaultBook faults_;
  Timeline timeline_;
  std::vector<Handle> state_;
  std::vector<Handle> results_;
  RunFacts facts_;
  JobProgress progress_;
  std::vector<double> host_times_;
  size_t announced_ = 0;
  size_t noticed_ = 0;
  bool has_followers_ = launch_rank().processes > 1;
  bool stopping_ = false;
  Clock::time_point next_line_;
};

}  // namespace

JobStatus initial_status(const Job& job, const RunOptions& options, int processes) {
  const Topology& topology = job.topology();
  if (processes < 1 || processes > topology.chips()) {
    throw BadInput(
        "slice {} has {}, so it takes from 1 to {} processes, not {}; change --slice or their "
        "number",
        topology.name(), counted(topology.chips(), "chip"), topology.chips(), processes);
  }
  constexpr size_t kLongestName = 64;
  const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (options.name.size() > kLongestName || !std::ranges::all_of(options.name, is_plain)) {
    throw BadInput("a job's name is at most {} ASCII letters, digits and signs, without spaces",
                   kLongestName);
  }
  const std::string& workload = job.workload().name;
  return {options.name.empty() ? fmt::format("{}-{}", workload, getpid()) : options.name,
          workload,
          topology.name(),
          topology.chips(),
          processes,
          job.options().steps};
}

void follow_lead(const RunOptions& options) {
  serve_chips(*join_world(options.hang_timeout), options.hang_timeout);
}

std::optional<Report> run(const Job& job, const RunOptions& options) {
  std::vector<Report> reports = run(Series{&job}, options);
  return reports.empty() ? std::nullopt : std::optional(std::move(reports.front()));
}

std::vector<Report> run(const Series& jobs, const RunOptions& options) {
  const LaunchRank rank = launch_rank();
  if (rank.process != 0) {
    follow_lead(options);
    return {};
  }
  Clock::time_point started = Clock::now();
  const Job& largest = *jobs.back();
  const Topology& topology = largest.topology();
  Controller controller(initial_status(largest, options, rank.processes), largest.faults(),
                        jobs.size() > 1);
  std::optional<ControllerServer> server;
  if (options.controller.empty()) server.emplace(controller);
  JobLink link(server ? server->endpoint() : options.controller);

  const std::unique_ptr<World> world = join_world(options.hang_timeout);
  Pod pod(*world, topology, options.hang_timeout);
  const HostNeed need = largest.host_need();
  for (const HostShare& host : pod.hosts()) host.require_room(need);
  log("{} is running on {}: {} in {}", controller.status().name, topology.name(),
      counted(topology.chips(), "chip"), counted(rank.processes, "process"));
  if (!topology.is_real()) log("this is not a slice that a real pod can make");

  std::vector<Report> reports;
  for (const Job* job : jobs) {
    Driver driver(*job, options, pod, link);
    if (std::optional<RunFacts>& facts = reports.emplace_back(driver.run()).run) {
      facts->processes = rank.processes;
      facts->host_seconds = seconds_since(std::exchange(started, Clock::now()));
    }
    if (driver.was_stopped()) break;
  }
  return reports;
}

}  // namespace podemu
