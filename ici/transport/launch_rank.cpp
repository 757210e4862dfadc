#include "ici/transport/launch_rank.h"

#include <cstdlib>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

int count_in(const char* name, int otherwise) {
  return static_cast<int>(parse_count(variable(name)).value_or(otherwise));
}

bool is_under_open_mpi() { return !variable("OMPI_COMM_WORLD_SIZE").empty(); }
// A Slurm step of one task is usually a shell, in which podemu is free to start its own.
bool is_under_srun() { return count_in("SLURM_STEP_NUM_TASKS", 1) > 1; }

// A server is called JOB.RANK;ADDRESS, and mpirun is the one of rank 0.
bool is_served_by_mpirun() {
  const std::string_view server = split(variable("PMIX_SERVER_URI2"), ';')[0];
  return server.empty() || server.ends_with(".0");
}

}  // namespace

bool is_on_slurm_node() { return !variable("SLURMD_NODENAME").empty(); }

LaunchRank launch_rank() {
  const bool is_on_a_node = is_on_slurm_node();
  // Open MPI's variables come first, since mpirun may itself run inside a Slurm step.
  if (is_under_open_mpi()) {
    const int processes = count_in("OMPI_COMM_WORLD_SIZE", 1);
    return {count_in("OMPI_COMM_WORLD_RANK", 0), processes, true,
            count_in("OMPI_COMM_WORLD_LOCAL_SIZE", 0) == processes,
            is_on_a_node || !is_served_by_mpirun()};
  }
  // MPICH, Intel MPI and their kin. They start their helpers by srun, so these come before it.
  if (const int processes = count_in("PMI_SIZE", 1); processes > 1)
    return {count_in("PMI_RANK", 0), processes, true, false, is_on_a_node};
  if (is_under_srun()) {
    return {count_in("SLURM_PROCID", 0), count_in("SLURM_STEP_NUM_TASKS", 1), true,
            count_in("SLURM_STEP_NUM_NODES", 0) == 1, true};
  }
  return {.is_remote = is_on_a_node};
}

void refuse_lone_copies() {
  const int processes = launch_rank().processes;
  if (processes == 1 || is_under_open_mpi() || !variable("PMIX_RANK").empty()) return;
  throw BadInput(
      "{} lone copies were started, which cannot find each other; start podemu with {}", processes,
      is_under_srun() ? "`srun --mpi=pmix`, or with Open MPI's mpirun"
                      : "Open MPI's mpirun (mpirun.openmpi on Debian), and not another MPI's");
}

}  // namespace podemu
