#include "runtime/launch/launcher.h"

#include <fmt/ranges.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/checksum.h"
#include "base/errors.h"
#include "base/interrupts.h"
#include "base/log.h"
#include "base/text.h"
#include "ici/transport/launch_rank.h"
#include "ocs/serve/handover.h"
#include "runtime/checkpoint/folder.h"
#include "runtime/job/membership.h"
#include "runtime/launch/error_relay.h"
#include "runtime/launch/lifeline.h"
#include "runtime/launch/roster.h"
#include "runtime/launch/shares.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kGaveUp = 1;
constexpr int kRefused = 2;

std::atomic<pid_t> suspendable = 0;

// Ctrl-Z. mpirun passes both signals on to its ranks.
void suspend_job(int /*signal*/) {
  kill(suspendable, SIGTSTP);
  raise(SIGSTOP);
  kill(suspendable, SIGCONT);
}

constexpr const char* kFedJobVariable = "PODEMU_JOB_FED";

std::string mark_of_fed(const Job& job) {
  return job.workload().feed.batch ? checksum_of({job.fingerprint()}) : "";
}

class Launcher {
 public:
  Launcher(const Series& jobs, const RunOptions& options, const LaunchOptions& how)
      : how_(how),
        job_(*jobs.back()),
        roster_(how.hostfile.empty() ? std::nullopt
                                     : std::optional(Roster(how.hostfile, options.hang_timeout))),
        processes_(how.processes.value_or(roster_ ? roster_->planned_processes(chips())
                                                  : default_processes(chips()))),
        membership_(jobs, options, processes_),
        channel_(membership_.channel()) {}

  Launched launch() {
    catch_interrupts(false);
    call_hosts();
    while (true) {
      if (!await_hosts()) return {};
      if (interrupts() > 0) break;
      const Lifeline lifeline;
      const Descriptor output(memfd_create("report", MFD_CLOEXEC));
      Child mpirun = next_world(lifeline);
      mpirun.output = output.number();
      if (roster_) mpirun.errors = errors_.emplace().input();
      const pid_t process = mpirun.start();
      const int status = supervise(process, lifeline);
      end_session(process);
      if (errors_) errors_->pass_on();
      if (is_over(status)) return {status, std::string(*map_file(output.path()))};
    }
    ask_to_stop();
    is_over(kInterruptedStatus);
    return {kInterruptedStatus};
  }

 private:
  int chips() const { return job_.topology().chips(); }

  // A host that is lost or comes back must not change the bits of the steps that follow.
  std::optional<InstructionSet> saved_instruction_set() const try {
    const std::filesystem::path& folder = membership_.options().checkpoint_folder();
    return std::filesystem::exists(folder)
               ? CheckpointFolder(folder, job_.fingerprint()).instruction_set()
               : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;  // The lead will say what is wrong.
  }

  // A submitted job cannot be run again from its checkpoints, so it waits. False if it should not
  // start now.
  bool await_hosts() {
    const RunOptions& options = membership_.options();
    const Clock::time_point end =
        Clock::now() + (options.is_submitted ? options.repair_timeout : 0s);
    for (Clock::time_point next_word = Clock::now();
         roster_ && roster_->shortage() && interrupts() == 0; call_hosts()) {
      if (Clock::now() >= end) fail(*roster_->shortage());
      if (Clock::now() >= next_word) {
        announce(fmt::format("no host answers; the job waits up to {} s for one",
                             (end - Clock::now()) / 1s + 1));
        next_word = Clock::now() + 1min;
      }
      tell({});
      if (news_.has_ended() || news_.should_park()) return false;
      std::this_thread::sleep_for(1s);
    }
    return true;
  }

  Child next_world(const Lifeline& lifeline) const {
    const RunOptions& options = membership_.options();
    std::vector<std::string> environment =
        Handover{options.controller, options.enrolled_as, options.name, options.scratch_dir,
                 options.is_submitted}
            .as_environment();
    environment.push_back(fmt::format("{}={}", kFedJobVariable, mark_of_fed(job_)));
    std::vector<Crew> crews{{kThisHost, roster_ ? 1 : processes_, how_.arguments}};
    if (roster_) {
      std::vector<std::string> shares;
      for (Crew& crew : roster_->crews(chips(), how_.processes, options.enrolled_as - 1)) {
        shares.push_back(fmt::format("{} on {}", crew.processes, crew.host));
        crews.push_back(std::move(crew));
      }
      log("starting processes: {}", fmt::join(shares, ", "));
      for (std::string& variable : roster_->environment())
        environment.push_back(std::move(variable));
      environment.push_back(lifeline.as_variable());
      if (saved_set_) environment.push_back(variable_that_allows(*saved_set_));
    } else {
      log("starting {} processes", processes_);
    }
    Child mpirun = mpirun_for(crews, environment);
    set_by_default(mpirun, "orte_execute_quiet");
    return mpirun;
  }

  // On an interrupt, asks the job to stop, then tells mpirun to, then kills it. Returns its status.
  int supervise(pid_t mpirun, const Lifeline& lifeline) {
    constexpr auto kRound = 10ms;
    constexpr auto kTimeToFollowLead = 3s;
    std::optional<Clock::time_point> interrupted;
    Clock::duration without_lead{};  // Counted in rounds, so that Ctrl-Z does not use it up.
    bool terminated = false;
    suspendable = mpirun;
    const auto usual_suspend = std::signal(SIGTSTP, suspend_job);
    std::optional<int> status;
    while (!(status = exit_status(mpirun))) {
      std::this_thread::sleep_for(kRound);
      if (errors_) errors_->pass_on();
      // mpirun waits without end for a host that is lost as the job starts or ends.
      const bool has_started = !roster_ || lifeline.was_taken_up();
      without_lead = has_started && !lifeline.end() ? 0s : without_lead + kRound;
      if (without_lead > (has_started ? kTimeToFollowLead : 2 * roster_->patience())) break;
      if (interrupts() == 0) continue;
      if (!interrupted) {
        interrupted = Clock::now();
        ask_to_stop();
      }
      const auto waited = Clock::now() - *interrupted;
      // An mpirun that is ending its job already would crash on the signal.
      if (lifeline.end()) continue;
      if (!terminated &&
          (interrupts() > 1 || !news_.has_begun() || waited > std::chrono::seconds(kSecondsToStop)))
        terminated = kill(mpirun, SIGTERM) == 0;
      if (waited > std::chrono::seconds(3 * kSecondsToStop)) kill(mpirun, SIGKILL);
    }
    std::signal(SIGTSTP, usual_suspend);
    if (terminated) return kInterruptedStatus;
    if (!status) status = lifeline.end().value_or(kGaveUp);
    return *status;
  }

  void ask_to_stop() try {
    membership_.cancel();
    tell({});
  } catch (const std::runtime_error&) {
    // It has ended already, or has no controller left to ask.
  }

  void tell(v1::JobUpdate update) {
    channel_->post(std::move(update));
    channel_->flush();
    for (v1::JobNews& news : channel_->take_news()) news_ = std::move(news);
  }

  [[noreturn]] void fail(const std::string& why) {
    v1::JobUpdate update;
    update.mutable_end()->set_error(why);
    tell(update);
    throw JobFailure("{}", why);
  }

  // Says whether the hosts have changed.
  bool call_hosts() {
    if (!roster_) return false;
    saved_set_ = saved_instruction_set();
    return roster_->call(saved_set_, [this](const std::string& text) { announce(text); });
  }

  void announce(const std::string& text) {
    log_line(text);
    v1::JobUpdate update;
    v1::Event& event = *update.add_events();
    event.set_kind("host");
    event.set_text(text);
    channel_->post(std::move(update));
  }

  std::string describe_loss(int status) const {
    if (errors_ && !errors_->complaint().empty())
      return fmt::format("its processes gave up ({})", errors_->complaint());
    if (status == kGaveUp) return "its processes gave up";
    const std::string how = describe_exit(status);
    return roster_ && !how.starts_with("signal") ? "mpirun lost touch with a host"
                                                 : fmt::format("a chip process died ({})", how);
  }

  // Otherwise a new world is to go on from the last checkpoint.
  bool is_over(int status) {
    if (status == kInterruptedStatus) {
      v1::JobUpdate update;
      update.mutable_end();
      if (news_.is_stopping()) tell(update);
    }
    if (status == 0 || status == kInterruptedStatus) return true;
    tell({});
    if (news_.has_ended()) return true;
    v1::JobUpdate update;
    if (status == Child::kCannotStart && !roster_)
      fail("mpirun cannot be started; install Open MPI, or use --processes 1");
    if (status <= kRefused && !news_.has_begun()) {
      if (status == kGaveUp && call_hosts()) return false;
      const char* why = "the job did not start; `podemu doctor` checks MPI and the hosts";
      if (status != kRefused) fail(why);
      update.mutable_end()->set_error(why);
      tell(update);
      return true;  // The lead has said why.
    }
    update.set_lost(describe_loss(status));
    tell(update);
    if (!news_.has_ended())
      log("{}; the job goes on from its last checkpoint, or else the start", update.lost());
    call_hosts();
    if (!news_.error().empty())
      throw JobFailure("{}{}", news_.error(), roster_ ? "; `podemu doctor` checks the hosts" : "");
    return news_.has_ended();
  }

  const LaunchOptions& how_;
  const Job& job_;
  std::optional<Roster> roster_;
  int processes_;
  Membership membership_;
  std::unique_ptr<JobChannel> channel_;
  v1::JobNews news_;
  std::optional<ErrorRelay> errors_;
  std::optional<InstructionSet> saved_set_;
};

}  // namespace

int LaunchOptions::processes_for(const Topology& topology) const {
  if (processes) return *processes;
  return hostfile.empty() ? default_processes(topology.chips())
                          : Roster(hostfile, {}).planned_processes(topology.chips());
}

Launched launch(const Series& jobs, const RunOptions& options, const LaunchOptions& how) {
  const Job& job = *jobs.back();
  Launcher launcher(jobs, options, how);
  if (how.hostfile.empty()) {
    HostShare::here(job.topology().chips(), how.processes_for(job.topology()), false)
        .require_room(job.stage()->host_need());
  }
  return launcher.launch();
}

void adopt_launcher(RunOptions& options) {
  const std::optional<Handover> handover = Handover::from_environment();
  if (!handover) return;
  options.controller = handover->controller;
  options.enrolled_as = handover->job;
  options.name = handover->name;
  options.scratch_dir = handover->scratch;
  options.is_submitted = handover->is_submitted;
  options.lead_has_chips = !Lifeline::take_up();
  if (launch_rank().by_launcher) prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void require_launchers_data(const Job& job) {
  const char* first = std::getenv(kFedJobVariable);
  if (first == nullptr || first == mark_of_fed(job)) return;
  throw BadInput("the job's data has changed since it began; train on a copy that stays as it is");
}

void follow_launched_lead(std::chrono::milliseconds hang_timeout) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  follow_lead({.hang_timeout = hang_timeout});
}

}  // namespace podemu
