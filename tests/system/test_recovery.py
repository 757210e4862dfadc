"""Emulated faults and real ones, in jobs that have a pod of their own."""

import os
import shlex
import signal

import pytest
from harness import MPIRUN, SMALL, eventually, kinds
from test_determinism import outcome, timing

TRAINING = f"{SMALL} --mesh data=2,fsdp=4 --steps 6"


@pytest.mark.parametrize(
    "flags, kind, lost",
    [
        ("--fault chip:1,0,0@step=5", "reconfigure", 5),
        ("--fault host:1@step=5 --checkpoint-every 2", "reconfigure", 1),
        ("--fault stuck-chip:1,1,1@t=1ms --recovery standby", "standby", 1),
        ("--fault host:0@step=3 --recovery standby", "standby", 0),
        ("--fault cube:0@step=3 --recovery standby", "reconfigure", 3),
        ("--fault link:0,0,0:+x@step=3 --recovery reconfigure", "reconfigure", 3),
    ],
)
def test_chip_processes_recover_as_predicted(session, flags, kind, lost):
    clean = session.json(f"podemu run {TRAINING} --processes 1")
    report = session.json(f"podemu run {TRAINING} {flags}")
    assert (report["digest"], report["loss"]) == (clean["digest"], clean["loss"])
    assert [(it["kind"], it["lost_steps"]) for it in report["recoveries"]] == [(kind, lost)]
    assert timing(report) == timing(session.json(f"podemu predict {TRAINING} {flags}"))


def test_a_live_rewiring_and_a_live_death_replay(session):
    flags = "transformer --slice 4x4x8 --layers 1 --d-model 64 --seq 4 --processes 3"
    job = session.start(f"podemu run {flags} --steps forever --pace 50ms --json")
    session.after_steps(1)
    session.run("podctl rewire 4x4x8-twisted")
    eventually(lambda: session.jobs()[0]["slice"] == "4x4x8-twisted", "the new shape")
    session.after_steps(session.jobs()[0]["steps_done"] + 1)
    session.run("podctl fail cube:1")
    eventually(lambda: session.jobs()[0]["cubes"] == [0, 2], "the spare")
    session.run("podctl cancel")
    live = job.report()
    assert live["events"][0]["note"] == "64 of 96 cross-connects changed"
    assert outcome(session.json(f"podemu run {flags} {shlex.join(live['replay'])}")) == outcome(
        live
    )
    rewire = f"--rewire 4x4x8-twisted@step={live['events'][0]['step']}"
    clean = session.json(f"podemu run {flags} --steps {live['steps']} {rewire}")
    assert clean["digest"] == live["digest"]


@pytest.mark.parametrize(
    "rank, how",
    [(3, signal.SIGKILL), (0, signal.SIGKILL), (3, signal.SIGSTOP), (0, signal.SIGSTOP)],
)
def test_a_lost_process_is_restarted_from_a_checkpoint(session, rank, how):
    drill = session.folder / "night.yaml"
    flags = f"{SMALL} --steps 20 --checkpoint-every 3 --fault chip:0,0,1@step=2"
    job = session.start(
        f"podemu run {flags} --pace 100ms --hang-timeout 2s --json --export-drill {drill}"
    )
    session.after_steps(5)
    os.kill(session.rank(rank), how)
    report = job.report()
    clean = session.json(f"podemu run {SMALL} --steps 20 --processes 1")
    assert (report["digest"], report["loss"]) == (clean["digest"], clean["loss"])
    assert kinds(report) == ["reconfigure", "restart"]
    assert report["recoveries"][1]["lost_steps"] <= 3
    assert f"report is {report['report_digest']}" in session.run(f"podctl drill {drill}").stdout
    assert list((session.folder / "home" / "scratch").iterdir()) == []


def test_under_the_users_own_mpirun_the_same_line_resumes(session):
    flags = f"{SMALL} --steps 12 --fault chip:0,0,1@step=1 --checkpoint-every 2"
    line = f"{MPIRUN} -n 4 podemu run {flags} --checkpoint-dir {session.folder / 'saved'}"
    job = session.start(f"{line} --pace 200ms")
    before = session.after_steps(5)
    os.kill(session.rank(2), signal.SIGKILL)
    assert job.wait() != 0
    report = session.json(line)
    clean = session.json(f"podemu run {SMALL} --steps 12 --processes 1")
    assert (report["digest"], report["loss"]) == (clean["digest"], clean["loss"])
    assert kinds(report) == ["reconfigure", "restart"]
    assert report["recoveries"][1]["step"] >= 4
    assert report["emulated_seconds"] > before["emulated_seconds"]


def test_without_a_spare_a_job_waits_for_a_repair_or_fails(session):
    pod = session.write("pod.yaml", "cubes: 1")
    line = f"podemu run {SMALL} --processes 1 --pod {pod} --steps 30"
    assert "no spare" in session.run(f"{line} --fault cube:0@step=2", status=1).stderr
    repaired = session.json(f"{line} --fault cube:0@step=2 --heal 1@t=2h")
    assert 7200 < repaired["emulated_seconds"] < 7230

    for timeout in ("1min", "1s"):
        job = session.start(f"{line} --pace 50ms --repair-timeout {timeout} --json")
        session.after_steps(1)
        session.run("podctl fail cube:0")
        if timeout == "1s":
            assert job.wait() == 1
            assert "no repair has come" in job.err.read_text()
        else:
            eventually(lambda: session.jobs()[0]["state"] == "waiting", "the job to wait")
            session.run("podctl heal cube:0")
            assert job.report()["digest"] == repaired["digest"]


@pytest.mark.parametrize("processes", [1, 8])
@pytest.mark.parametrize("recovery", ["auto", "standby"])
def test_live_faults_take_hold_within_a_long_step_and_replay(session, processes, recovery):
    flags = "transformer --d-model 256 --batch 64 --mesh data=2,fsdp=4"
    line = f"podemu run {flags} --recovery {recovery} --checkpoint-every 2 --steps forever"
    job = session.start(f"{line} --processes {processes} --json")
    session.after_steps(1)
    for order in ("fail link:0,0,0:+x", "fail slow-chip:1,1,1:0.5", "heal 1", "fail chip:1,0,0"):
        session.run(f"podctl {order}")
    session.run("podctl cancel")
    live = job.report()
    assert any(word.startswith(("link", "slow", "1@")) and "@t=" in word for word in live["replay"])
    replay = f"{line} {shlex.join(live['replay'])}"
    assert timing(session.json(replay.replace("run", "predict", 1))) == timing(live)
    clean = session.json(f"podemu run {flags} --steps {live['steps']} --processes 1")
    assert (clean["digest"], clean["loss"]) == (live["digest"], live["loss"])


@pytest.mark.parametrize("processes", [1, 2])
def test_a_live_fault_fails_a_job_that_may_only_reroute(session, processes):
    job = session.start(
        f"podemu run {SMALL} --steps forever --recovery reroute --processes {processes}"
    )
    session.after_steps(1)
    session.run("podctl fail host:0", status=None)
    assert job.wait() == 1
    assert "Rerouting cannot mend that" in job.err.read_text()
