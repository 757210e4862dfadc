import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import MPIRUN, SMALL, eventually
from test_determinism import outcome

ENDLESS = f"podemu run {SMALL} --steps forever --pace 50ms --json"


@pytest.mark.parametrize("line", [ENDLESS, f"{ENDLESS} --processes 1", f"{MPIRUN} -n 8 {ENDLESS}"])
def test_a_live_fault_takes_hold_heals_and_replays(session, line):
    job = session.start(line)
    healthy = session.after_steps(2)
    assert (healthy["state"], healthy["epoch"], healthy["faults"]) == ("running", 0, [])

    fault = session.json("podctl fail link:1,0,0:+y")
    assert fault["id"] == 1
    eventually(lambda: session.jobs()[0]["epoch"] == 1, "the fault")
    rerouted = session.after_steps(session.jobs()[0]["steps_done"] + 3)
    assert rerouted["step_seconds"] > healthy["step_seconds"]
    assert "link:1,0,0:+y" in session.run("podctl status").stdout

    session.run("podctl heal link:1,1,0:-y")
    eventually(lambda: session.jobs()[0]["epoch"] == 2, "the repair")
    healed = session.after_steps(session.jobs()[0]["steps_done"] + 3)
    assert healed["step_seconds"] == healthy["step_seconds"]
    assert healed["faults"][0]["state"] == "healed"

    session.run("podctl cancel")
    live = job.report()
    again = f"podemu run {SMALL} --steps {live['steps']} --processes 1"
    assert outcome(session.json(f"{again} {shlex.join(live['replay'])}")) == outcome(live)
    assert session.json(again)["digest"] == live["digest"]
    assert list((session.folder / "home" / "controllers").iterdir()) == []


def test_refused_orders_change_nothing(session):
    job = session.start(
        f"{ENDLESS} --slice 2x2x1 --processes 1 --fault link:0,0,0:+x --recovery reroute"
    )
    session.after_steps(1)
    for order, cause in [
        ("fail link:9,0,0:+x", "no chip 9,0,0"),
        ("fail link:0,0,0:+z", "no +z link"),
        ("fail link:1,0,0:-x", "already down"),
        ("fail link:0,0,0:+y", "cut in two"),
        (f"fail link:{'0' * 100000}", "at most 200"),
        ("fail link:\udcff", "ASCII"),
        ("heal link:0,0,0:+y", "no fault left"),
        ("heal 7", "no fault 7"),
        ("--job other status", "no job is called"),
    ]:
        assert cause in session.run(f"podctl {order}", status=2).stderr
    status = session.jobs()[0]
    assert (status["epoch"], len(status["faults"])) == (1, 1)
    session.run("podctl cancel")
    assert len(job.report()["recoveries"]) == 1


def test_several_jobs_need_a_name(session):
    assert "no job of yours" in session.run("podctl status", status=1).stderr
    jobs = [session.start(f"{ENDLESS} --processes 1 --name {name}") for name in "ab"]
    eventually(lambda: len(session.jobs()) == 2, "both jobs")
    assert "--job NAME" in session.run("podctl fail link:0,0,0:+x", status=2).stderr
    session.run("podctl fail link:0,0,0:+x --job b")
    assert {job["name"]: len(job["faults"]) for job in session.jobs()} == {"a": 0, "b": 1}
    for name, job in zip("ab", jobs, strict=True):
        session.run(f"podctl cancel {name}")
        assert job.wait() == 0


def test_a_proxy_and_a_long_home_do_not_matter(session):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        session.env.update(http_proxy=proxy, https_proxy=proxy, grpc_proxy=proxy)
        session.env["PODEMU_HOME"] = str(session.folder / ("long name " * 20))
        job = session.start(f"{ENDLESS} --processes 2")
        session.after_steps(1)
        session.run("podctl cancel")
        assert job.report()["steps"] >= 1


def test_the_controller_opens_no_port(session):
    job = session.start(f"{ENDLESS} --processes 1")
    session.after_steps(1)
    assert f"pid={job.process.pid}," in session.run("ss -lxp").stdout
    assert f"pid={job.process.pid}," not in session.run("ss -ltup").stdout
    session.run("podctl cancel")


def test_another_user_cannot_reach_the_controller(session, as_root):
    with tempfile.TemporaryDirectory() as home:
        # Even in a folder that was left open to all.
        (Path(home) / "controllers").mkdir()
        for folder in (home, f"{home}/controllers"):
            os.chmod(folder, 0o777)
        session.env["PODEMU_HOME"] = home
        podctl = shutil.copy(shutil.which("podctl", path=session.env["PATH"]), home)
        job = session.start(f"{ENDLESS} --processes 1")
        session.after_steps(1)

        def as_nobody(*command):
            return subprocess.run(
                command, env=session.env, user=65534, capture_output=True, text=True, check=False
            )

        assert "Permission denied" in as_nobody(podctl, "fail", "link:0,0,0:+x").stderr
        (endpoint,) = (Path(home) / "controllers").iterdir()
        assert as_nobody("stat", endpoint).returncode != 0
        session.run("podctl cancel")
        assert job.report()["recoveries"] == []


def test_a_fault_just_before_the_end_still_replays(session):
    job = session.start(f"{ENDLESS} --processes 1 --pace 1h")
    session.after_steps(1)
    assert session.json("podctl fail link:1,0,0:+y")["state"] == "active"
    session.run("podctl cancel")
    live = job.report()
    replay = f"podemu run {SMALL} --steps {live['steps']} {shlex.join(live['replay'])}"
    assert outcome(session.json(replay)) == outcome(live)
