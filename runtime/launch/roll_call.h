#pragma once

#include <chrono>

#include "chip/host_cpu.h"
#include "runtime/launch/host_facts.h"
#include "runtime/launch/hostfile.h"

namespace podemu {

struct Host {
  std::string name;  // As in the hostfile.
  int slots = 1;     // Its cores, unless the file says otherwise.
  HostFacts facts;
  std::string trouble;  // Why it can have no chips, and the remedy.
  std::string remedy;

  bool is_fit() const { return trouble.empty(); }
  // Of one that is fit.
  InstructionSet instruction_set() const {
    return parse_instruction_set(facts.instruction_set).value();
  }
};

// Starts this program on each host by an mpirun of its own. That tries all that a job will need,
// by whatever means the user's MPI has, and no host can spoil another's answer. A host that is
// listed under several names comes once.
std::vector<Host> call_roll(const std::vector<ListedHost>& listed, std::chrono::milliseconds limit);

// Open MPI tries every network of a host, also one like Docker's, where each host has the same
// address, and then hangs. This gives the variable that keeps it to those that join this host and
// `hosts`, unless there is no need or the user has chosen.
std::vector<std::string> network_choice(const std::vector<Host>& hosts);

}  // namespace podemu
