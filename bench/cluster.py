"""Times jobs on the hosts that its arguments name, beside MPI's own all-reduce on the same ones.

Without a cluster: sudo tests/system/lab.py python3 bench/cluster.py alpha beta gamma
"""

import statistics
import sys
import tempfile
import time

from common import BIN, peer_seconds, podemu

ROUNDS = 3


def against_mpi(hosts: list[str], hostfile: str) -> None:
    print("all-reduce against MPI_Allreduce, ms")
    mpirun = "mpirun --oversubscribe --allow-run-as-root --bind-to none --mca mpi_yield_when_idle 1"
    for chips, shape in [(8, "2x2x2"), (64, "4x4x4")]:
        shares = [f"{host}:{len(range(i, chips, len(hosts)))}" for i, host in enumerate(hosts)]
        peer = [*mpirun.split(), "--host", ",".join(shares), "-n", chips, BIN / "bare_all_reduce"]
        for size, calls in [(1 << 10, 100), (1 << 20, 20), (16 << 20, 5)]:
            flags = f"run all-reduce --slice {shape} --bytes {size} --steps {calls} {hostfile}"
            rounds = [
                (
                    peer_seconds(*peer, size, calls),
                    podemu(flags)["host_step_seconds"],
                    podemu(f"{flags} --processes {len(hosts)}")["host_step_seconds"],
                )
                for _ in range(ROUNDS)
            ]
            bare, each, few = (
                statistics.median(times) * 1e3 for times in zip(*rounds, strict=True)
            )
            print(
                f"  {chips:2} chips, {size >> 10:5} KiB  peer {bare:7.2f}  a process each"
                f" {each:7.2f} ({bare / each:.1f}x)  one a host {few:7.2f} ({bare / few:.1f}x)"
            )


def against_one_host(hostfile: str) -> None:
    print("against the same job on this host alone, ms a step")
    for job in [
        "transformer --slice 2x2x2 --steps 30",
        "transformer --slice 2x2x2 --d-model 512",
        "transformer --slice 4x4x4 --processes 6",
        "all-to-all --slice 4x8x8 --bytes 16KiB --steps 5 --processes 6",
    ]:
        here, there = podemu(f"run {job}"), podemu(f"run {job} {hostfile}")
        print(
            f"  {job:64} {here['host_step_seconds'] * 1e3:6.1f}"
            f" {there['host_step_seconds'] * 1e3:6.1f}"
            f"  {there['network_bytes'] / there['link_bytes_total']:4.0%} of link bytes cross,"
            f" {there['network_packets'] / there['network_messages']:5.1f} packets a message"
        )


def starting_and_waiting(hostfile: str) -> None:
    started = time.monotonic()
    podemu(f"run all-reduce {hostfile}")
    print(f"a whole job of one step on 8 chips: {time.monotonic() - started:.2f} s")
    report = podemu(f"run all-reduce --bytes 1KiB --steps 2 --pace 10s {hostfile}")
    print(f"CPU of a waiting process: {report['host_cpu_seconds'] / 10 / 9:.2%} of a core")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.NamedTemporaryFile("w") as file:
        print(*sys.argv[1:], sep="\n", file=file, flush=True)
        against_mpi(sys.argv[1:], f"--hostfile {file.name}")
        against_one_host(f"--hostfile {file.name}")
        starting_and_waiting(f"--hostfile {file.name}")
