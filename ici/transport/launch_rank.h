#pragma once

namespace podemu {

// How mpirun or srun started this process; a process that neither started is 0 of 1.
struct LaunchRank {
  int process = 0;
  int processes = 1;
  bool by_launcher = false;
  bool is_on_one_host = true;  // The whole job, as far as the launcher says.
  bool is_remote = false;      // On another host than the one where the user typed.
};
LaunchRank launch_rank();

// Not so the shell of salloc, which stays on the login node.
bool is_on_slurm_node();

// Throws BadInput if the launcher is one under which each process would be a job of its own.
void refuse_lone_copies();

}  // namespace podemu
