#include "runtime/launch/launcher.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include <fstream>
#include <thread>

#include "base/child.h"
#include "base/errors.h"
#include "base/files.h"
#include "base/interrupts.h"
#include "base/log.h"

#include "ici/transport/world.h"
#include "ocs/serve/handover.h"
#include "runtime/job/membership.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::atomic<pid_t> suspendable = 0;

// Ctrl-Z. mpirun passes both signals on to its ranks.
void suspend_job(int /*signal*/) {
  kill(suspendable, SIGTSTP);
  raise(SIGSTOP);
  kill(suspendable, SIGCONT);
}

// Ranks that outlive mpirun become our children, and the kernel is killing them.
void reap_orphans() {
  for (const auto end = Clock::now() + 5s; Clock::now() < end;) {
    const pid_t reaped = waitpid(-1, nullptr, WNOHANG);
    if (reaped < 0) return;
    if (reaped == 0) std::this_thread::sleep_for(5ms);
  }
}

class Launcher {
 public:
  Launcher(const Series& jobs, const RunOptions& options, int processes)
      : membership_(jobs, options, processes), channel_(membership_.channel()) {}

  Launched launch(int processes, const std::vector<std::string>& arguments) {
    const RunOptions& options = membership_.options();
    const Handover handover{options.controller, options.enrolled_as, options.name,
                            options.scratch_dir, options.is_submitted};
    Child mpirun{{"mpirun", "--mca", "orte_execute_quiet", "1", "--oversubscribe", "--bind-to",
                  "none", "--host", "localhost", "-n", std::to_string(processes)},
                 handover.as_environment()};
    if (geteuid() == 0) mpirun.words.emplace_back("--allow-run-as-root");
    mpirun.words.push_back(own_program());
    mpirun.words.insert(mpirun.words.end(), arguments.begin(), arguments.end());
    catch_interrupts(false);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    while (true) {
      log("starting {} processes", processes);
      const Descriptor output(memfd_create("report", MFD_CLOEXEC));
      mpirun.output = output.number();
      const int status = supervise(mpirun.start());
      reap_orphans();
      if (is_over(status)) {
        std::ifstream printed(output.path());
        return {status, {std::istreambuf_iterator<char>(printed), {}}};
      }
    }
  }

 private:
  // On an interrupt, asks the job to stop, then tells mpirun to, then kills it. Returns its status.
  int supervise(pid_t mpirun) {
    std::optional<Clock::time_point> interrupted;
    bool terminated = false;
    suspendable = mpirun;
    const auto usual_suspend = std::signal(SIGTSTP, suspend_job);
    std::optional<int> status;
    while (!(status = exit_status(mpirun))) {
      std::this_thread::sleep_for(10ms);
      if (interrupts() == 0) continue;
      if (!interrupted) {
        interrupted = Clock::now();
        ask_to_stop();
      }
      const auto waited = Clock::now() - *interrupted;
      if (!terminated &&
          (interrupts() > 1 || !news_.has_begun() || waited > std::chrono::seconds(kSecondsToStop)))
        terminated = kill(mpirun, SIGTERM) == 0;
      if (waited > std::chrono::seconds(3 * kSecondsToStop)) kill(mpirun, SIGKILL);
    }
    std::signal(SIGTSTP, usual_suspend);
    return terminated ? kInterruptedStatus : *status;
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
    if (status == Child::kCannotStart) {
      update.mutable_end()->set_error(
          "mpirun cannot be started; install Open MPI, or use --processes 1");
    } else if (status <= 2 && !news_.has_begun()) {
      update.mutable_end()->set_error(
          "the job did not start; try `mpirun -n 2 hostname` to see whether MPI works here");
    } else {
      update.set_lost(status == 1 ? "its processes gave up"
                                  : fmt::format("a chip process died ({})", describe_exit(status)));
    }
    tell(update);
    if (status == 2 && update.has_end()) return true;  // The lead has said why.
    if (!news_.error().empty()) throw JobFailure("{}", news_.error());
    if (!news_.has_ended()) log("{}; the job goes on from its last checkpoint", update.lost());
    return news_.has_ended();
  }

  Membership membership_;
  std::unique_ptr<JobChannel> channel_;
  v1::JobNews news_;
};

}  // namespace

int default_processes(const Topology& topology) {
  constexpr int kMostOnAHost = 64;
  if (topology.chips() <= kMostOnAHost) return topology.chips();
  log("{} chips are more than {} for one host, so one process holds them all; see --processes",
      topology.chips(), kMostOnAHost);
  return 1;
}

Launched launch(const Series& jobs, const RunOptions& options, int processes,
                const std::vector<std::string>& arguments) {
  const Job& job = *jobs.back();
  Launcher launcher(jobs, options, processes);
  HostShare::here(job.topology().chips(), processes, false).require_room(job.stage()->host_need());
  return launcher.launch(processes, arguments);
}

void adopt_launcher(RunOptions& options) {
  const std::optional<Handover> handover = Handover::from_environment();
  if (!handover) return;
  options.controller = handover->controller;
  options.enrolled_as = handover->job;
  options.name = handover->name;
  options.scratch_dir = handover->scratch;
  options.is_submitted = handover->is_submitted;
  if (launch_rank().by_launcher) prctl(PR_SET_PDEATHSIG, SIGKILL);
}

}  // namespace podemu
