"""Whole commands on a whole pod, beside SimGrid. It also runs alone, without JAX."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

from common import BIN, ROUNDS, verdict

POD = "--slice 16x16x16"
GIB = 1 << 30


@dataclass
class Cost:
    seconds: float
    peak_bytes: int
    output: bytes


def cost_of(program: str, words: str) -> Cost:
    """Of the whole process, with nothing cached."""
    with tempfile.TemporaryDirectory() as home:
        started = time.monotonic()
        with subprocess.Popen(
            [str(BIN / program), *words.split()],
            stdout=subprocess.PIPE,
            env={**os.environ, "PODEMU_HOME": home},
        ) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
    if status != 0:
        sys.exit(f"{program} {words} failed")
    return Cost(seconds, usage.ru_maxrss * 1024, output)


def timed(flags: str, goal: float | None = None, rounds: int = ROUNDS) -> bool:
    costs = [cost_of("podemu", f"{flags} --json --quiet") for _ in range(rounds)]
    seconds = statistics.median(cost.seconds for cost in costs)
    peak = max(cost.peak_bytes for cost in costs)
    met = goal is None or (seconds <= goal and peak < GIB)
    met &= all(json.loads(cost.output).get("checked", True) for cost in costs)
    aim = "" if goal is None else f"  (goal: {goal:.3g} s and 1 GiB){verdict(met)}"
    print(f"  {seconds:7.3f} s {peak / (1 << 20):6.0f} MiB  podemu {flags}{aim}")
    return met


def against_simgrid() -> bool:
    """In turns, since the host's speed drifts, and SimGrid's more than ours."""
    peers: list[float] = []
    ours: dict[str, list[Cost]] = {"one-way-ring": [], "auto": []}
    for _ in range(ROUNDS):
        peers.append(cost_of("simgrid_all_reduce", f"16 {1 << 20} --log=root.thresh:error").seconds)
        for algorithm, costs in ours.items():
            flags = f"predict all-reduce {POD} --algorithm {algorithm} --json"
            costs.extend(cost_of("podemu", flags) for _ in range(ROUNDS))
    peer = statistics.median(peers)
    print(f"  {peer:7.3f} s  SimGrid, timing only (from {min(peers):.2f} to {max(peers):.2f})")
    all_met = True
    for algorithm, costs in ours.items():
        seconds = statistics.median(cost.seconds for cost in costs)
        met = peer / seconds >= 100 and all(cost.peak_bytes < GIB for cost in costs)
        all_met &= met
        print(
            f"  {seconds:7.4f} s  podemu predict all-reduce, {algorithm}:"
            f" {peer / seconds:.0f}x (goal: 100x){verdict(met)}"
        )
    return all_met


def goals() -> bool:
    print("4,096 chips, whole process, nothing cached")
    met = [
        against_simgrid(),
        timed(f"predict all-to-all {POD}", 1),
        timed(f"predict all-to-all {POD} --fault ocs:x5", 5),
        timed(f"predict all-to-all {POD} --fault ocs:x5 --routing balanced", 5),
        timed(f"run all-reduce {POD}", rounds=1),
    ]
    print("other sizes, shapes and faults")
    for flags in [
        f"predict all-reduce {POD} --bytes 1KiB:1GiB",
        f"predict all-reduce {POD} --bytes 999999937 --fault ocs:z9 --routing balanced",
        f"predict all-to-all {POD} --fault link:1,2,3:+y",
        f"predict all-to-all {POD} --fault ocs:x5 --fault ocs:y1 --fault link:1,2,3:+z",
        f"predict all-to-all {POD} --bytes 1GiB --fault slow-link:1,2,3:+y:0.5 --routing balanced",
        "predict all-to-all --slice 12x12x24-twisted --fault ocs:y7",
        "predict all-gather --slice 12x16x16 --mesh a=96,b=32 --over a",
        "topo 4x4x8-twisted --fault ocs:x5",
    ]:
        timed(flags, rounds=3)
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if goals() else 1)
