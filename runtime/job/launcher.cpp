#include "runtime/job/launcher.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/errors.h"
#include "base/log.h"
#include "ocs/rpc/server.h"
#include "runtime/exec/host_memory.h"
#include "runtime/job/interrupts.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr const char* kControllerVariable = "PODEMU_LAUNCHER_CONTROLLER";
constexpr const char* kNameVariable = "PODEMU_LAUNCHER_JOB";
constexpr int kCannotStart = 127;

pid_t start_mpirun(std::vector<std::string> words, int output) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const pid_t launcher = getpid();
  const pid_t child = fork();
  if (child < 0) throw JobFailure("the host refused another process; try --processes 1");
  if (child > 0) return child;

  // In a session of its own, Ctrl-C reaches only the launcher, which can end the job in order.
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  if (getppid() == launcher) execvp(argv[0], argv.data());
  _exit(kCannotStart);
}

std::atomic<pid_t> suspendable = 0;

// Ctrl-Z. mpirun passes both signals on to its ranks.
void suspend_job(int /*signal*/) {
  kill(suspendable, SIGTSTP);
  raise(SIGSTOP);
  kill(suspendable, SIGCONT);
}

// On an interrupt, asks the job to stop, then tells mpirun to, then kills it. Returns its status.
int supervise(pid_t mpirun, Controller& controller) {
  std::optional<Clock::time_point> interrupted;
  bool terminated = false;
  int status = 0;
  suspendable = mpirun;
  const auto usual_suspend = std::signal(SIGTSTP, suspend_job);
  while (waitpid(mpirun, &status, WNOHANG) == 0) {
    std::this_thread::sleep_for(10ms);
    if (interrupts() == 0) continue;
    if (!interrupted) interrupted = Clock::now();
    const auto waited = Clock::now() - *interrupted;
    const bool has_started = controller.status().progress.steps_done > 0;
    controller.stop();
    if (!terminated &&
        (interrupts() > 1 || !has_started || waited > std::chrono::seconds(kSecondsToStop))) {
      terminated = kill(mpirun, SIGTERM) == 0;
    }
    if (waited > std::chrono::seconds(3 * kSecondsToStop)) kill(mpirun, SIGKILL);
  }
  std::signal(SIGTSTP, usual_suspend);
  if (terminated) return kInterruptedStatus;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// Ranks that outlive mpirun become our children, and the kernel is killing them.
void reap_orphans() {
  for (const auto end = Clock::now() + 5s; Clock::now() < end;) {
    const pid_t reaped = waitpid(-1, nullptr, WNOHANG);
    if (reaped < 0) return;
    if (reaped == 0) std::this_thread::sleep_for(5ms);
  }
}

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
  const JobStatus status = initial_status(job, options, processes);
  HostShare::here(job.topology().chips(), processes, false).require_room(job.host_need());
  Controller controller(status, job.faults(), jobs.size() > 1);
  const ControllerServer server(controller);

  std::vector<std::string> words{"mpirun",
                                 "--quiet",
                                 "--oversubscribe",
                                 "--bind-to",
                                 "none",
                                 "--host",
                                 "localhost",
                                 "-n",
                                 std::to_string(processes),
                                 "-x",
                                 fmt::format("{}={}", kControllerVariable, server.endpoint()),
                                 "-x",
                                 fmt::format("{}={}", kNameVariable, status.name)};
  if (geteuid() == 0) words.emplace_back("--allow-run-as-root");
  words.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  words.insert(words.end(), arguments.begin(), arguments.end());

  log("starting {} processes", processes);
  catch_interrupts(false);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const int output = memfd_create("report", MFD_CLOEXEC);
  const int exit_status = supervise(start_mpirun(words, output), controller);
  reap_orphans();
  std::ifstream printed(fmt::format("/proc/self/fd/{}", output));
  close(output);
  if (exit_status == kCannotStart)
    throw JobFailure("mpirun cannot be started; install Open MPI, or use --processes 1");
  const JobStatus last = controller.status();
  if (exit_status == 1 && last.state == "starting") {
    throw JobFailure(
        "the job did not start; try `mpirun -n 2 hostname` to see whether MPI works here");
  }
  if (exit_status <= 2 || exit_status == kInterruptedStatus) {
    return {exit_status, {std::istreambuf_iterator<char>(printed), {}}};
  }
  throw JobFailure("a chip process died ({}) in step {}, and the job with it",
                   exit_status > 128 ? fmt::format("signal {}", exit_status - 128)
                                     : fmt::format("status {}", exit_status),
                   last.progress.steps_done);
}

void adopt_launcher(RunOptions& options) {
  const char* controller = std::getenv(kControllerVariable);
  const char* name = std::getenv(kNameVariable);
  if (controller == nullptr || name == nullptr) return;
  options.controller = controller;
  options.name = name;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

}  // namespace podemu
