#!/bin/sh
# Runs podemu on Slurm, with a task for each chip. Its arguments are those of `podemu run`:
#
#   sbatch job.sbatch
#   sbatch --nodes 4 --ntasks 64 job.sbatch transformer --slice 4x4x4 --steps 5000
#
# Fewer tasks than chips share them. The output file has a podctl line for the login node.
# If a node fails or the job is preempted, it is requeued, and resumes from its checkpoints.
#
#SBATCH --job-name=podemu
#SBATCH --ntasks=8
#SBATCH --output=podemu-%j.out
#SBATCH --open-mode=append
#SBATCH --requeue
set -eu

[ $# -gt 0 ] || set -- transformer --slice 2x2x2 --steps 100

# A folder that you name wins, by flag or in a job file.
{ [ -f "$1" ] && grep -qi '^[^#]*checkpoint.dir' "$1"; } ||
  set -- --checkpoint-dir "podemu-$SLURM_JOB_ID.checkpoints" "$@"

# The tasks of a node share its cores, and sleep when they are idle.
status=0
srun --mpi=pmix --cpu-bind=none --kill-on-bad-exit "${PODEMU:-podemu}" run "$@" || status=$?

# podemu misses a dead node minutes before Slurm does, which would then just see a failed job.
nodes=$SLURM_JOB_NUM_NODES
if [ $status != 0 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 3 ] &&
  ! timeout -k 5 30 srun --overlap --nodes "$nodes" --ntasks "$nodes" true; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
