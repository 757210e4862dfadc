import json
import os

import pytest
from harness import MPIRUN, SMALL, in_namespaces

TIMING = ["chips", "steps", "step_seconds", "emulated_seconds", "mfu", "hbm_peak_bytes"]
TIMING += ["link_bytes_total", "link_bytes_max", "recoveries"]
TRAINING = f"{SMALL} --mesh data=2,fsdp=2,tensor=2 --steps 4"
COLLECTIVES = ["all-reduce", "all-gather", "reduce-scatter", "all-to-all", "permute"]


def timing(report):
    return {key: report[key] for key in TIMING}


def outcome(report):
    return timing(report), report["digest"], report["loss"]


def test_processes_and_load_change_nothing(session):
    alone = session.json(f"podemu run {TRAINING} --processes 1")
    assert alone["loss"][-1] < alone["loss"][0]
    assert timing(alone) == timing(session.json(f"podemu predict {TRAINING}"))

    for line, processes in [
        (f"podemu run {TRAINING} --processes 3", 3),
        (f"podemu run {TRAINING}", 8),
        (f"{MPIRUN} -n 8 podemu run {TRAINING}", 8),
        (f"taskset -c {min(os.sched_getaffinity(0))} podemu run {TRAINING} --processes 1", 1),
    ]:
        report = session.json(line)
        assert report["processes"] == processes
        assert outcome(report) == outcome(alone)

    load = [session.start("sha256sum /dev/zero") for _ in range(2 * len(os.sched_getaffinity(0)))]
    loaded = session.json(f"podemu run {TRAINING}")
    for busy in load:
        busy.process.kill()
    assert outcome(loaded) == outcome(alone)


def test_the_digest_follows_the_values(session):
    lines = [TRAINING, f"{TRAINING} --seed 1", f"{TRAINING} --steps 5"]
    assert len({session.json(f"podemu run {line} --processes 1")["digest"] for line in lines}) == 3


def test_threads_do_not_change_a_product(session):
    line = "podemu run matmul --slice 1x1x1 --m 600 --k 4096 --n 300"
    one_core = f"taskset -c {min(os.sched_getaffinity(0))} {line}"
    assert session.json(line)["digest"] == session.json(one_core)["digest"]


@pytest.mark.parametrize("when", ["", "@step=2", "@t=400us"])
def test_a_link_fault_changes_the_time_and_not_the_answer(session, when):
    healthy = session.json(f"podemu run {TRAINING} --processes 1")
    flags = f"{TRAINING} --fault link:1,0,0:+y{when} --recovery reroute"
    faulty = session.json(f"podemu run {flags}")
    assert (faulty["digest"], faulty["loss"]) == (healthy["digest"], healthy["loss"])
    assert faulty["emulated_seconds"] > healthy["emulated_seconds"]
    assert [(r["kind"], r["lost_steps"]) for r in faulty["recoveries"]] == [("reroute", 0)]
    assert timing(faulty) == timing(session.json(f"podemu predict {flags}"))


@pytest.mark.parametrize("workload", COLLECTIVES)
def test_a_fault_in_mid_collective(session, workload):
    line = f"{workload} --slice 2x2x2 --bytes 4MiB --dtype bf16"
    healthy = session.json(f"podemu run {line} --processes 1")
    line += f" --fault link:0,1,0:+x@t={healthy['emulated_seconds'] * 0.6e9:.0f}ns"
    faulty = session.json(f"podemu run {line}")
    assert faulty["checked"]
    assert faulty["digest"] == healthy["digest"]
    assert faulty["recoveries"][0]["resent_bytes"] > 0
    assert faulty["emulated_seconds"] > healthy["emulated_seconds"]
    assert timing(faulty) == timing(session.json(f"podemu predict {line}"))


@pytest.mark.parametrize("workload", COLLECTIVES)
@pytest.mark.parametrize(
    "flags", ["--slice 1x1x1", "--bytes 0", "--slice 7-torus --bytes 1009 --dtype s8"]
)
def test_collectives_at_their_edges(session, workload, flags):
    report = session.json(f"podemu run {workload} {flags} --processes 1")
    assert report["checked"]
    assert 0 <= report["emulated_seconds"] < 1
    assert report["mfu"] == 0


def test_a_large_slice_is_packed_into_one_process(session):
    done = session.run("podemu run all-reduce --slice 8x8x8 --bytes 64KiB")
    assert "one process holds them all" in done.stderr
    assert "every element checked" in done.stdout


@pytest.mark.parametrize("workload", ["all-reduce", "permute"])
def test_a_container_with_little_shared_memory(session, workload):
    line = f"podemu run {workload} --slice 2x2x1 --bytes 72MiB"
    shrink = "sh -c 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec \"$@\"' sh"
    done = session.run(f"{in_namespaces('--mount')} {shrink} {line}")
    assert "/dev/shm has no room" in done.stderr
    assert session.json(line)["digest"] in done.stdout


def test_the_example_runs_alone_and_under_mpirun(session):
    def rows(line):
        return dict(row.split(maxsplit=1) for row in session.run(line).stdout.splitlines())

    alone, spread = rows("regression"), rows(f"{MPIRUN} -n 8 regression")
    first, last = map(float, alone["loss"].split("->"))
    assert last < first / 1000
    assert spread["digest"] == alone["digest"]
    assert spread["host"].startswith("8 processes")


def test_all_processes_use_the_weakest_instruction_set(session):
    line = f"podemu run {TRAINING} --json"
    capped = f"env ONEDNN_MAX_CPU_ISA=AVX2 {line}"
    mixed = json.loads(session.run(f"{MPIRUN} -n 3 {line} : -n 1 {capped}").stdout)
    assert outcome(mixed) == outcome(session.json(f"{capped} --processes 1"))
