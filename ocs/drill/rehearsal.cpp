#include "ocs/drill/rehearsal.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>
#include <thread>

#include "base/errors.h"
#include "base/interrupts.h"
#include "ocs/files/job_file.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Json = nlohmann::json;

bool is_at(const v1::JobStatus& job, const std::string& gate) {
  if (gate == "ended") return has_ended(job);
  return gate == "waiting" ? job.state() == gate : job.state() == "held" && job.held_at() == gate;
}

// The job without its faults, but with its rewirings at the steps where they came.
std::vector<Setting> twin_of(const Drill::Job& job, const Json& report) {
  const std::set<std::string> left_out{
      "fault", "heal",  "event",    "rewire",           "name",
      "pace",  "steps", "recovery", "checkpoint-every", "processes"};
  std::vector<Setting> twin = job.settings;
  std::erase_if(twin, [&](const Setting& setting) { return left_out.contains(setting.key); });
  twin.push_back({"steps", report.at("steps").dump()});
  twin.push_back({"processes", "1"});
  for (const Json& event : report.at("events")) {
    if (event.contains("slice") && event.at("downtime_seconds") > 0)
      twin.push_back(
          {"rewire", event.at("slice").get<std::string>() + "@step=" + event.at("step").dump()});
  }
  return twin;
}

class Rehearsal {
 public:
  Rehearsal(const Drill& drill, const ControllerClient& controller,
            const std::function<void(const v1::Event&)>& show)
      : drill_(drill),
        controller_(controller),
        show_(show),
        pending_(drill.actions),
        last_event_(controller.describe_pod().last_event()) {}

  void play() {
    act();
    for (const Drill::Job& job : drill_.jobs) {
      if (!job.is_deferred && failures_.empty()) submit(job.settings);
    }
    follow();
    for (const Drill::Action& action : pending_)
      failures_.push_back({action.job, action.verb + " " + action.target, false, "it never fired"});
  }

  void clean_up() {
    for (const auto& [name, job] : jobs_) {
      if (!has_ended(job)) ignoring_refusal([&, &name = name] { controller_.cancel(name); });
    }
    // A job may yet fire a fault in the step that it finishes.
    for (const auto end = Clock::now() + 30s;
         refresh() > 0 && Clock::now() < end && interrupts() < 2;)
      std::this_thread::sleep_for(20ms);
    for (const auto& [name, job] : jobs_) {
      for (const v1::FaultStatus& fault : job.faults()) met_.insert(fault.id());
    }
    const v1::PodStatus pod = controller_.describe_pod();
    for (const v1::FaultStatus& fault : pod.faults()) {
      if (faults_.contains(fault.id()) ||
          (met_.contains(fault.id()) && jobs_.contains(fault.job())))
        ignoring_refusal([&] { controller_.heal("", std::to_string(fault.id())); });
    }
    for (const std::string& part : std::exchange(drained_, {}))
      ignoring_refusal([&] { controller_.return_to_service(part); });
  }

  DrillOutcome judge() {
    DrillOutcome outcome{failures_};
    std::map<std::string, std::string> twins;
    for (const Drill::Job& job : drill_.jobs) {
      if (!jobs_.contains(job.name)) continue;
      const v1::JobStatus& status = jobs_.at(job.name) = controller_.status(job.name);
      if (status.report().empty()) {
        if (!expects(job.name, &Expectation::expects_failure))
          outcome.verdicts.push_back(
              {job.name, "ends well", false, status.state() + ": " + status.error()});
        continue;
      }
      const Json report = Json::parse(outcome.reports[job.name] = status.report());
      for (const Json& fault : report.at("unfired_faults"))
        outcome.verdicts.push_back({job.name, fault, false, "it never fired"});
      if (expects(job.name, &Expectation::needs_reference) && interrupts() == 0)
        twins[job.name] = submit(twin_of(job, report));
    }
    const std::map<std::string, v1::JobStatus> played = jobs_;
    is_showing_ = false;
    pending_.clear();
    follow();
    clean_up();
    for (const Expectation& expectation : drill_.expectations) {
      const auto job = played.find(expectation.job());
      const auto twin = twins.find(expectation.job());
      const v1::JobStatus status = job == played.end() ? v1::JobStatus() : job->second;
      outcome.verdicts.push_back(expectation.judge(
          doomed_.contains(expectation.job()) ? "failed" : status.state(), status.report(),
          twin == twins.end() ? "" : controller_.status(twin->second).report()));
    }
    if (interrupts() > 0)
      outcome.verdicts.push_back({"", "runs to its end", false, "it was interrupted"});
    return outcome;
  }

 private:
  static void ignoring_refusal(const std::function<void()>& command) try {
    command();
  } catch (const std::runtime_error&) {
    return;  // It has come about by itself, or another's fault keeps the part out.
  }

  bool expects(const std::string& job, bool (Expectation::*property)() const) const {
    return std::ranges::any_of(drill_.expectations, [&](const Expectation& it) {
      return it.job() == job && (it.*property)();
    });
  }

  std::string submit(const std::vector<Setting>& settings) {
    const v1::JobStatus job = controller_.submit(spec_of(settings));
    jobs_[job.name()] = job;
    return job.name();
  }

  // Returns how many of the drill's jobs have not ended.
  int refresh() {
    int live = 0;
    const v1::JobList list = controller_.list_jobs();
    others_run_ = false;
    std::set<std::string> listed;
    for (const v1::JobStatus& job : list.jobs()) {
      const auto own = jobs_.find(job.name());
      if (own == jobs_.end() || own->second.id() != job.id()) {
        others_run_ = others_run_ || (job.has_steps() && job.state() != "queued");
        continue;
      }
      own->second = job;
      listed.insert(job.name());
      ++live;
    }
    for (auto& [name, job] : jobs_) {
      if (!listed.contains(name) && !has_ended(job)) job = controller_.status(name);
    }
    controller_.events(last_event_, false, [&](const v1::Event& event) {
      last_event_ = event.id();
      if (is_showing_) show_(event);
    });
    return live;
  }

  // Until all jobs have ended, or none can go on.
  void follow() {
    constexpr auto kStuckAfter = 3s;
    for (auto moved = Clock::now(); interrupts() == 0; std::this_thread::sleep_for(20ms)) {
      const int live = refresh();
      if (act()) moved = Clock::now();
      if (live == 0 &&
          std::ranges::all_of(jobs_, [](const auto& it) { return has_ended(it.second); }))
        return;
      std::vector<std::string> stuck;
      for (const auto& [name, job] : jobs_) {
        const std::string& state = job.state();
        if (state == "held" && !is_awaited(job)) {
          ignoring_refusal([&, &name = name] { controller_.release(name); });
        } else if (state == "held" || state == "queued" || state == "waiting") {
          stuck.push_back(fmt::format("{} is {}", name, state));
        }
      }
      if (others_run_ || std::ssize(stuck) < live) moved = Clock::now();
      if (Clock::now() - moved < kStuckAfter) continue;
      // No repair can come, so a job that waits for one would only run out its time.
      for (const auto& [name, job] : jobs_) {
        if (job.state() == "waiting" && expects(name, &Expectation::expects_failure))
          doomed_.insert(name);
      }
      if (doomed_.size() == stuck.size()) return;
      failures_.push_back({"", "runs to its end", false,
                           fmt::format("nothing can go on: {}", fmt::join(stuck, ", "))});
      return;
    }
  }

  bool is_awaited(const v1::JobStatus& job) const {
    return std::ranges::any_of(pending_, [&](const Drill::Action& action) {
      const auto gate = action.gates.find(job.name());
      return gate != action.gates.end() && is_at(job, gate->second);
    });
  }

  // Does what is due, and says whether anything was.
  bool act() {
    const auto is_open = [&](const auto& gate) {
      return jobs_.contains(gate.first) && is_at(jobs_.at(gate.first), gate.second);
    };
    const auto waiting = std::stable_partition(
        pending_.begin(), pending_.end(),
        [&](const Drill::Action& action) { return std::ranges::all_of(action.gates, is_open); });
    const std::vector<Drill::Action> due(pending_.begin(), waiting);
    pending_.erase(pending_.begin(), waiting);
    for (const Drill::Action& action : due) {
      try {
        perform(action);
      } catch (const std::runtime_error& error) {
        if (action.gates.empty() || action.verb == "submit") throw;
        failures_.push_back({action.job, action.verb + " " + action.target, false, error.what()});
      }
    }
    return !due.empty();
  }

  void perform(const Drill::Action& action) {
    const auto& [verb, target, job, gates] = action;
    if (verb == "fail") faults_.insert(controller_.fail(job, target).id());
    if (verb == "heal") controller_.heal(job, target);
    if (verb == "rewire") controller_.rewire(job, target);
    if (verb == "submit")
      submit(std::ranges::find(drill_.jobs, target, &Drill::Job::name)->settings);
    if (verb == "cancel") controller_.cancel(target);
    if (verb == "repair") controller_.repair(target);
    if (verb == "return") controller_.return_to_service(target);
    if (verb != "drain") return;
    controller_.drain(target);
    drained_.push_back(target);
  }

  const Drill& drill_;
  const ControllerClient& controller_;
  const std::function<void(const v1::Event&)>& show_;
  std::vector<Drill::Action> pending_;
  std::map<std::string, v1::JobStatus> jobs_;
  std::set<int> faults_;  // That actions started.
  std::set<int> met_;
  std::set<std::string> doomed_;
  std::vector<std::string> drained_;
  std::vector<Verdict> failures_;
  int64_t last_event_;
  bool others_run_ = false;
  bool is_showing_ = true;
};

}  // namespace

bool DrillOutcome::has_passed() const { return std::ranges::all_of(verdicts, &Verdict::holds); }

DrillOutcome rehearse(const Drill& drill, const ControllerClient& controller,
                      const std::function<void(const v1::Event&)>& show) {
  Rehearsal rehearsal(drill, controller, show);
  try {
    rehearsal.play();
  } catch (const std::exception&) {
    rehearsal.clean_up();
    throw;
  }
  rehearsal.clean_up();
  return rehearsal.judge();
}

}  // namespace podemu
