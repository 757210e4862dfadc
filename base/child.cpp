#include "base/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

constexpr int kSignalled = 128;

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  return pointers;
}

}  // namespace

pid_t Child::start() const {
  std::vector<char*> arguments = pointers_to(words);
  arguments.push_back(nullptr);
  std::vector<char*> variables = pointers_to(environment);
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);

  const pid_t parent = getpid();
  // A controller with a long queue is large, and copying its page tables would take milliseconds.
  // posix_spawn cannot ask for a signal on its parent's death.
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child < 0) throw JobFailure("the host refused another process; try --processes 1");
  if (child > 0) return child;
  setsid();
  if (!outlives_us) prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(input >= 0 ? input : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  if (outlives_us || getppid() == parent) execvpe(arguments[0], arguments.data(), variables.data());
  _exit(kCannotStart);
}

std::optional<int> exit_status(pid_t child) {
  int status = 0;
  if (waitpid(child, &status, WNOHANG) == 0) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status);
}

std::string describe_exit(int status) {
  return status > kSignalled && status < kSignalled + NSIG
             ? fmt::format("signal {}", status - kSignalled)
             : fmt::format("status {}", status);
}

std::string complaint_in(const std::filesystem::path& errors) {
  std::string complaint = "it gave no reason";
  std::ifstream lines(errors);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kComplaintPrefix)) complaint = line.substr(kComplaintPrefix.size());
  }
  return in_ascii(complaint);
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace podemu
