"""Every test here also ends with the session's check that no process is left."""

import os
import signal
from pathlib import Path

import pytest
from harness import MPIRUN, SMALL, eventually

ENDLESS = f"podemu run {SMALL} --steps forever --json"


def press_ctrl_c(job):
    os.killpg(job.process.pid, signal.SIGINT)


@pytest.mark.parametrize("processes", [1, 8])
def test_ctrl_c_ends_an_endless_job_with_its_report(session, processes):
    job = session.start(f"{ENDLESS} --pace 1h --processes {processes}")
    session.after_steps(1)
    press_ctrl_c(job)
    assert job.report()["steps"] == 1
    assert session.processes() == {}


def test_ctrl_c_marks_an_unfinished_job(session):
    job = session.start(f"podemu run {SMALL} --steps 1000000")
    session.after_steps(1)
    press_ctrl_c(job)
    assert job.wait() == 130
    assert "stopped early" in job.out.read_text()
    assert session.processes() == {}


def test_ctrl_c_while_the_processes_start(session):
    job = session.start(ENDLESS)
    eventually(lambda: len(session.processes()) > 3, "the first ranks")
    press_ctrl_c(job)
    assert job.wait() in (0, 130)
    assert session.processes() == {}


def test_ctrl_c_twice_with_a_chip_that_is_stuck(session):
    job = session.start(ENDLESS)
    session.after_steps(1)
    os.kill(session.rank(5), signal.SIGSTOP)
    press_ctrl_c(job)
    eventually(lambda: session.jobs()[0]["state"] == "stopping", "the first Ctrl-C")
    press_ctrl_c(job)
    assert job.wait() == 130
    assert session.processes() == {}


def test_ctrl_c_under_the_users_own_mpirun(session):
    job = session.start(f"{MPIRUN} -n 8 {ENDLESS}")
    session.after_steps(1)
    press_ctrl_c(job)
    job.wait()
    eventually(lambda: not session.processes(), "the ranks to end")
    assert "no job of yours" in session.run("podctl status", status=1).stderr


def test_a_killed_launcher_takes_its_job_along(session):
    job = session.start(ENDLESS)
    session.after_steps(1)
    job.process.kill()
    eventually(lambda: not session.processes(), "the ranks to end")


def test_a_killed_chip_fails_a_job_that_may_only_reroute(session):
    job = session.start(f"{ENDLESS} --recovery reroute")
    session.after_steps(1)
    os.kill(session.rank(3), signal.SIGKILL)
    assert job.wait() == 1
    assert "a chip process died (signal 9)" in job.err.read_text()


@pytest.mark.parametrize(
    "rank, name", [(3, "process 3 (chip 1,1,0)"), (0, "process 0 (chip 0,0,0)")]
)
def test_a_stopped_chip_is_named(session, rank, name):
    job = session.start(f"{ENDLESS} --hang-timeout 3s --recovery reroute")
    session.after_steps(1)
    os.kill(session.rank(rank), signal.SIGSTOP)
    assert job.wait() == 1
    assert f"waited 3 s for {name}, which has stopped answering" in job.err.read_text()


def test_a_pause_longer_than_the_timeout_is_not_a_hang(session):
    report = session.json(f"podemu run {SMALL} --steps 2 --pace 6s --hang-timeout 2s")
    assert report["steps"] == 2


def test_ctrl_z_suspends_the_chips_too(session):
    job = session.start(f"{ENDLESS} --processes 2 --pace 50ms")
    session.after_steps(1)
    stat = Path(f"/proc/{session.rank(1)}/stat")
    os.killpg(job.process.pid, signal.SIGTSTP)
    eventually(lambda: stat.read_text().split()[2] == "T", "the chip to stop")
    os.killpg(job.process.pid, signal.SIGCONT)
    session.after_steps(session.jobs()[0]["steps_done"] + 3)
    press_ctrl_c(job)
    assert job.wait() == 0


@pytest.mark.parametrize("processes", [1, 2])
def test_a_report_that_cannot_be_written_fails(session, processes):
    line = f"sh -c 'podemu run all-reduce --processes {processes} >/dev/full'"
    assert "cannot be written" in session.run(line, status=1).stderr
