#include "runtime/launch/mpirun.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <list>
#include <thread>

#include "base/files.h"
#include "base/host.h"
#include "base/interrupts.h"
#include "base/text.h"
#include "ici/transport/launch_rank.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Says whether there were any.
bool kill_members(pid_t session) {
  bool found = false;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
    const auto process =
        static_cast<pid_t>(parse_count(entry.path().filename().string()).value_or(0));
    if (process == 0 || getsid(process) != session) continue;
    found = true;
    kill(process, SIGKILL);
    waitpid(process, nullptr, WNOHANG);
  }
  return found;
}

struct Errand {
  Errand(Child child, Outcome& result, Clock::time_point limit) : outcome(result), end(limit) {
    child.output = output.number();
    child.errors = errors.number();
    process = child.start();
  }

  bool has_ended() {
    outcome.status = exit_status(process);
    if (!outcome.status && Clock::now() < end && interrupts() == 0) return false;
    end_session(process);
    outcome.output = *map_file(output.path());
    outcome.errors = *map_file(errors.path());
    return true;
  }

  Outcome& outcome;
  Clock::time_point end;
  Descriptor output{memfd_create("output", MFD_CLOEXEC)};
  Descriptor errors{memfd_create("errors", MFD_CLOEXEC)};
  pid_t process = 0;
};

}  // namespace

Child mpirun_for(const std::vector<Crew>& crews, std::vector<std::string> environment) {
  // What mpirun leaves behind becomes ours to collect.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Child mpirun{{"mpirun", "--oversubscribe", "--bind-to", "none"}, std::move(environment)};
  std::vector<std::string>& words = mpirun.words;
  if (geteuid() == 0) words.emplace_back("--allow-run-as-root");
  for (const Crew& crew : crews) {
    if (&crew != &crews.front()) words.emplace_back(":");
    // Our own folder need not exist elsewhere.
    if (crew.host != kThisHost) words.insert(words.end(), {"--wdir", "/"});
    words.insert(words.end(),
                 {"--host", crew.host, "-n", std::to_string(crew.processes), own_program()});
    words.insert(words.end(), crew.arguments.begin(), crew.arguments.end());
  }
  // Hosts are called by the names that the user gave, and only this one needs to reach them by ssh.
  set_by_default(mpirun, "orte_keep_fqdn_hostnames");
  set_by_default(mpirun, "plm_rsh_no_tree_spawn");
  // Open MPI 4's usual way to abbreviate lists of hosts fails on many names.
  set_by_default(mpirun, "regx", "naive");
  // Otherwise it would refuse this host, which is not in the allocation.
  if (std::getenv("SLURM_JOB_ID") != nullptr && !is_on_slurm_node()) {
    for (const char* framework : {"ras", "plm"}) set_by_default(mpirun, framework, "^slurm");
  }
  return mpirun;
}

void set_by_default(Child& mpirun, const std::string& name, const std::string& value) {
  std::string later = name;
  for (const auto& [before, now] :
       {std::pair<std::string_view, const char*>{"orte_", "prte_"}, {"plm_rsh_", "plm_ssh_"}}) {
    if (later.starts_with(before)) later.replace(0, before.size(), now);
  }
  const std::array variables{"OMPI_MCA_" + name, "PRTE_MCA_" + later};
  if (std::ranges::any_of(variables,
                          [](const std::string& it) { return std::getenv(it.c_str()) != nullptr; }))
    return;
  for (const std::string& variable : variables)
    mpirun.environment.push_back(fmt::format("{}={}", variable, value));
}

void end_session(pid_t child) {
  for (const auto end = Clock::now() + 5s; kill_members(child) && Clock::now() < end;)
    std::this_thread::sleep_for(2ms);
}

std::string Outcome::complaint() const {
  constexpr size_t kLongest = 200;
  for (const std::string_view line : split(errors, '\n')) {
    if (line.find_first_not_of('-') != std::string_view::npos &&
        line.find("Warning:") == std::string_view::npos && !line.starts_with('@'))
      return in_ascii(std::string(line.substr(0, kLongest)));
  }
  return status ? describe_exit(*status) : "no answer";
}

std::vector<Outcome> run_all(const std::vector<Child>& children, std::chrono::milliseconds limit) {
  const size_t most = std::min(16 * usable_cores(), 128);
  std::vector<Outcome> outcomes(children.size());
  std::list<Errand> running;
  for (size_t next = 0; !running.empty() || (next < children.size() && interrupts() == 0);) {
    for (; next < children.size() && running.size() < most && interrupts() == 0; ++next)
      running.emplace_back(children[next], outcomes[next], Clock::now() + limit);
    std::this_thread::sleep_for(5ms);
    running.remove_if([](Errand& errand) { return errand.has_ended(); });
  }
  return outcomes;
}

Outcome run_one(const Child& child, std::chrono::milliseconds limit) {
  return run_all({child}, limit)[0];
}

}  // namespace podemu
