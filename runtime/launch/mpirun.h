#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/child.h"

namespace podemu {

inline constexpr const char* kThisHost = "localhost";

// Processes of this program on one host.
struct Crew {
  std::string host;
  int processes = 1;
  std::vector<std::string> arguments;
};

// The mpirun that starts them, ranked in this order. It suits Open MPI 4 and 5.
Child mpirun_for(const std::vector<Crew>& crews, std::vector<std::string> environment = {});

// Sets a parameter of mpirun itself, unless the user has. `name` is Open MPI 4's.
void set_by_default(Child& mpirun, const std::string& name, const std::string& value = "1");

// Kills and collects a child and all that it left behind, such as an ssh to a host that has gone.
void end_session(pid_t child);

struct Outcome {
  std::optional<int> status;  // None if it ran out of time, or the user interrupted us.
  std::string output;
  std::string errors;

  // The first line of `errors` that says something.
  std::string complaint() const;
};

// Runs several at a time, each for at most `limit`.
std::vector<Outcome> run_all(const std::vector<Child>& children, std::chrono::milliseconds limit);

Outcome run_one(const Child& child, std::chrono::milliseconds limit);

}  // namespace podemu
