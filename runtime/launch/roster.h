#pragma once

#include <functional>
#include <map>

#include "runtime/launch/mpirun.h"
#include "runtime/launch/roll_call.h"

namespace podemu {

// The hosts of a job's hostfile, over the job's life.
class Roster {
 public:
  using Announce = std::function<void(const std::string&)>;

  // Throws BadInput.
  Roster(std::filesystem::path hostfile, std::chrono::milliseconds hang_timeout);

  // For a job that names no number, if every host answers.
  int planned_processes(int chips) const;

  // Reads the file again and calls its hosts. Announces those that have dropped out or come back,
  // and says whether there were any. Those below `wanted` are left out, unless all are.
  bool call(std::optional<InstructionSet> wanted, const Announce& announce);
  // For a host to answer, or to start.
  std::chrono::milliseconds patience() const;
  // Why no host is left, if none is.
  std::optional<std::string> shortage() const;

  // These are for the hosts that answered last.
  std::vector<Crew> crews(int chips, std::optional<int> processes, int turn) const;
  std::vector<std::string> environment() const { return network_choice(fit_); }

 private:
  std::filesystem::path hostfile_;
  std::chrono::milliseconds hang_timeout_;
  std::vector<ListedHost> listed_;
  std::vector<Host> fit_;
  std::map<std::string, std::string> troubles_;  // By host.
};

}  // namespace podemu
