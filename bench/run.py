"""Times podemu beside its peers, and exits with 1 if a goal is missed. Run it with `make bench`."""

import statistics
import sys
import time
from pathlib import Path

import controller
import embeddings
import fabric
import hlo
from common import BIN, ROUNDS, peer_seconds, podemu, verdict

SLICES = {8: "2x2x2", 64: "4x4x4"}


def matmul() -> bool:
    print("matmul on all cores, GFLOP/s (goal: 90% of a bare oneDNN call)")
    cubes = [(n, n, n) for n in (256, 320, 512, 777, 1024, 2048, 4096)]
    all_met = True
    for m, k, n in [*cubes, (300, 1000, 700), (256, 4096, 256), (4096, 256, 1024)]:
        flops = 2 * m * k * n
        calls = max(5, int(3e11 / flops))
        bare, ours = [], []
        # In turns, so that a change in the host's load hits both.
        for _ in range(ROUNDS):
            bare.append(flops / 1e9 / peer_seconds(BIN / "bare_matmul", m, k, n, calls))
            report = podemu(f"run matmul --slice 1x1x1 --m {m} --k {k} --n {n} --steps {calls}")
            ours.append(flops / 1e9 / report["host_step_seconds"])
        ratio = statistics.median(a / b for a, b in zip(ours, bare, strict=True))
        all_met &= ratio >= 0.9
        print(
            f"  {f'{m}x{k}x{n}':16} podemu {statistics.median(ours):5.0f}"
            f"  oneDNN {statistics.median(bare):5.0f}  {ratio:5.0%}{verdict(ratio >= 0.9)}"
        )
    return all_met


def transformer() -> bool:
    print("transformer of width 512 on 8 chips (goal: half of the CPU time in matrix kernels)")
    all_met = True
    meshes = ["data=2,fsdp=2,tensor=2", "tensor=8", "data=8"]
    for flags in ["", "--processes 1", *(f"--mesh {mesh}" for mesh in meshes)]:
        report = podemu(f"run transformer --slice 2x2x2 --d-model 512 --steps 40 {flags}", True)
        share = report["host_matrix_cpu_seconds"] / report["host_cpu_seconds"]
        all_met &= share >= 0.5
        print(
            f"  {flags or 'defaults':30} {report['host_step_seconds'] * 1e3:4.0f} ms a step"
            f"  {share:4.0%}{verdict(share >= 0.5)}"
        )
    return all_met


def waiting() -> bool:
    print("CPU of a waiting chip, over a pause of 10 s (goal: under 0.1% of a core)")
    all_met = True
    for chips, shape in SLICES.items():
        report = podemu(f"run all-reduce --slice {shape} --bytes 1KiB --steps 2 --pace 10s")
        share = report["host_cpu_seconds"] / 10 / chips
        all_met &= share < 0.001
        print(f"  {chips:2} processes  {share:.3%} each{verdict(share < 0.001)}")
    return all_met


def compare(case: str, flags: str, peer: float) -> None:
    each, one = (podemu(f"run {flags} {how}")["host_step_seconds"] for how in ("", "--processes 1"))
    print(
        f"  {case:24} peer {peer * 1e3:8.2f}  a process each {each * 1e3:8.2f} ({peer / each:.1f}x)"
        f"  one process {one * 1e3:8.2f} ({peer / one:.1f}x)"
    )


def against_jax() -> None:
    print("training step against JAX on CPU devices, in the faster of bf16 and f32, ms")
    script = Path(__file__).with_name("jax_transformer.py")
    for chips, width, batch in [(8, 128, 16), (8, 512, 16), (8, 1024, 16), (64, 256, 64)]:
        peer = min(
            peer_seconds(sys.executable, script, chips, width, batch, dtype, 5)
            for dtype in ("bfloat16", "float32")
        )
        flags = f"transformer --slice {SLICES[chips]} --d-model {width} --batch {batch}"
        compare(f"{chips} chips, width {width}", flags, peer)


def against_mpi() -> None:
    print("all-reduce against MPI_Allreduce, ms")
    mpirun = ["mpirun", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none", "-n"]
    for chips, shape in SLICES.items():
        for size, calls in [(1 << 10, 200), (1 << 20, 50), (16 << 20, 10)]:
            peer = peer_seconds(*mpirun, chips, BIN / "bare_all_reduce", size, calls)
            flags = f"all-reduce --slice {shape} --bytes {size} --steps {calls}"
            compare(f"{chips} chips, {size >> 10} KiB", flags, peer)


def whole_commands() -> None:
    print("whole commands, seconds")
    for flags in [
        "run transformer --slice 2x2x2",
        "run transformer --slice 4x4x4",
        "predict transformer --slice 16x16x16 --d-model 4096 --layers 8",
    ]:
        started = time.monotonic()
        podemu(flags)
        print(f"  {time.monotonic() - started:6.2f}  podemu {flags}")


if __name__ == "__main__":
    goals = [matmul(), transformer(), waiting(), fabric.goals(), controller.goals()]
    goals += [embeddings.goals(), hlo.goals()]
    against_jax()
    against_mpi()
    whole_commands()
    sys.exit(0 if all(goals) else 1)
