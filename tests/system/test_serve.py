"""The standing controller, and the jobs that it runs."""

import os
import signal
import sqlite3
from pathlib import Path

import grpc
import pytest
from harness import MPIRUN, SMALL, Serving, eventually, kinds

ENDLESS = {"steps": "forever", "pace": "30ms", "checkpoint-every": 3}


def process_of(pod, name):
    return int((Path(pod.job(name)["folder"]) / "lock").read_text())


def test_jobs_share_a_pod_and_meet_only_their_own_faults(session, serve):
    pod = serve(cubes=4)
    pod.submit("big", slice="4x4x4", **ENDLESS)
    pod.submit("left", processes=2, **ENDLESS)
    pod.submit("right", **ENDLESS)
    assert [pod.steps_on(name)["cubes"] for name in ("big", "left", "right")] == [[0], [1], [1]]

    assert "over 2%" in session.run("podctl fail ocs:x5").stderr
    session.run("podctl fail chip:0,0,0 --job left")
    assert "pod/chip:1:0,0,0" in session.run("podctl faults").stdout
    assert "over 2%" in session.run("podctl status").stdout
    assert len(session.json("podctl heal --all")["faults"]) == 2
    assert session.json("podctl status")["faults"] == []

    reports = {name: pod.cancel(name) for name in ("big", "left", "right")}
    assert [kinds(it) for it in reports.values()] == [["reroute"], ["reconfigure"], []]
    for name, report in reports.items():
        assert report["digest"] == session.clean_digest(report)
        drill = session.write("again.yaml", session.run(f"podctl export {name}").stdout)
        again = session.json(f"podctl drill {drill}")["reports"]["job-1"]
        for key in ("digest", "loss", "emulated_seconds", "recoveries", "link_bytes_total"):
            assert again[key] == report[key]


def test_a_rewiring_from_a_file_leaves_other_jobs_alone(session, serve):
    pod = serve()
    for name in ("still", "turned"):
        pod.submit(
            name, workload="all-reduce", bytes=4096, slice="4x4x8", steps="forever", pace="30ms"
        )
        pod.steps_on(name)
    wiring = session.folder / "twisted.csv"
    session.run(f"podemu topo 4x4x8-twisted --export-wiring {wiring}")
    before = session.json("podctl pod")["switches"]
    session.run(f"podctl rewire --job turned --wiring {wiring}")
    pod.until("turned", lambda job: job["slice"] == "4x4x8-custom")
    for old, new in zip(before, session.json("podctl pod")["switches"], strict=True):
        assert old["cross_connects"][:2] == new["cross_connects"][:2]
        assert (old == new) == old["name"].startswith("z")
    assert "cannot be rewired" in session.run("podctl rewire 4x4x4 --job turned", status=2).stderr
    assert pod.cancel("still")["goodput"] == 1
    report = pod.cancel("turned")
    assert report["checked"]
    assert report["events"][0]["downtime_seconds"] > 5


def test_priorities_queue_and_preempt_from_a_checkpoint(session, serve):
    pod = serve(cubes=1)
    pod.submit("low", slice="2x4x4", processes=2, steps="forever", pace="30ms")
    pod.steps_on("low")
    pod.submit("later", slice="4x4x4", steps=1, priority=-1)
    pod.submit("high", slice="4x4x4", priority=5, **ENDLESS)
    pod.steps_on("high")
    assert [pod.job(name)["state"] for name in ("low", "later")] == ["queued", "queued"]
    eventually(lambda: len(session.processes()) == 2, "the processes of the queued job to end")
    pod.cancel("high")
    pod.steps_on("low")
    assert pod.job("later")["state"] == "queued"
    report = pod.cancel("low")
    assert (kinds(report, "events"), kinds(report), report["lost_steps"]) == (["preempt"], [], 0)
    assert report["digest"] == session.clean_digest(report)
    assert pod.report("later")["steps"] == 1


def test_a_users_own_mpirun_joins_and_is_moved_off_a_drained_cube(session, serve):
    pod = serve(cubes=2)
    line = f"podemu run {SMALL} --steps forever --pace 30ms --json --controller {pod.address}"
    job = session.start(f"{MPIRUN} -n 4 {line} --name mine")
    assert session.after_steps(2)["cubes"] == [0]
    session.run("podctl drain pod/cube:0")
    pod.until("mine", lambda job: job["cubes"] == [1])
    session.run("podctl cancel mine")
    assert kinds(job.report(), "events") == ["move"]

    job = session.start(f"{line} --name lost --processes 1")
    session.after_steps(1)
    job.process.kill()
    eventually(lambda: pod.job("lost")["state"] == "failed", "the controller to miss the job")
    assert [cube["used_chips"] for cube in session.json("podctl pod")["cubes"]] == [0, 0]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_submitted_job_survives_its_process(session, serve, how):
    pod = serve()
    pod.submit("job", **ENDLESS, **{"hang-timeout": "1s"})
    pod.steps_on("job", 4)
    os.kill(process_of(pod, "job"), how)
    eventually(lambda: "restart: down for" in pod.events(), "the restart")
    report = pod.cancel("job")
    assert kinds(report) == ["restart"]
    assert report["digest"] == session.clean_digest(report)


def test_a_killed_controller_loses_no_job_and_no_command(session, serve):
    pod = serve(cubes=3)
    pod.submit("goes-on", slice="4x4x4", processes=2, **ENDLESS)
    pod.submit("dies-too", **ENDLESS)
    pod.submit("queued", slice="4x4x12", steps=1)
    pod.steps_on("goes-on", 4)
    pod.steps_on("dies-too", 4)
    survivor, victim = (process_of(pod, name) for name in ("goes-on", "dies-too"))
    session.run("podctl fail ocs:y3")
    session.run("podctl drain pod/host:1:15")
    step = pod.job("goes-on")["steps_done"] + 10
    session.run(f"podctl fail chip:1,1,1@step={step} --job goes-on")
    pod.server.process.kill()
    pod.server.wait()
    os.kill(victim, signal.SIGKILL)
    pod.start()

    assert session.json("podctl pod")["drained"] == ["pod/host:1:15"]
    pod.until("goes-on", lambda job: job["cubes"] == [2])
    assert process_of(pod, "goes-on") == survivor
    eventually(lambda: "restart: down for" in pod.events(), "the restart")
    for name, wanted in [("goes-on", ["reroute", "reconfigure"]), ("dies-too", ["restart"])]:
        report = pod.cancel(name)
        assert (kinds(report), report["digest"]) == (wanted, session.clean_digest(report))
    assert pod.job("queued")["state"] == "queued"
    session.run("podctl heal --all")
    session.run("podctl return pod/host:1:15")
    assert pod.report("queued")["steps"] == 1


def test_a_controller_that_is_stopped_parks_its_jobs(session, serve):
    pod = serve(cubes=2)
    pod.submit("rerouted", slice="4x4x4", steps="forever", pace="30ms", processes=2)
    pod.submit("waiting", slice="4x4x4", **ENDLESS)
    pod.steps_on("waiting")
    session.run("podctl fail link:0,0,0:+x --job rerouted")
    session.run("podctl fail host:3 --job waiting")
    pod.reaches("waiting", "waiting")
    steps = pod.steps_on("rerouted")["steps_done"]
    assert "running on" in session.run("podemu serve", status=2).stderr
    pod.stop()
    assert session.processes() == {}

    pod.start()
    session.run("podctl repair pod/cube:1")
    pod.steps_on("waiting")
    pod.steps_on("rerouted")
    reports = [pod.cancel(name) for name in ("rerouted", "waiting")]
    assert (reports[0]["steps"] > steps, reports[0]["lost_steps"]) == (True, 0)
    assert [kinds(it) for it in reports] == [["reroute"], ["reconfigure", "restart"]]
    assert [it["digest"] for it in reports] == [session.clean_digest(it) for it in reports]


def test_jobs_that_outlast_their_controller_lose_nothing(session, serve):
    pod = serve()
    keys = {"pace": "100ms", "hang-timeout": "2s"}
    pod.submit("parks", steps="forever", recovery="reroute", **keys)
    pod.submit("ends", steps=15, **keys)
    steps = pod.steps_on("parks")["steps_done"]
    pod.steps_on("ends")
    pod.server.process.kill()
    eventually(lambda: not session.processes(), "the jobs to end their processes")
    pod.start()
    assert kinds(pod.report("ends")) == []
    pod.steps_on("parks")
    report = pod.cancel("parks")
    assert report["recoveries"][0]["step"] > steps + 10
    assert (report["lost_steps"], report["digest"]) == (0, session.clean_digest(report))
    drill = session.write("again.yaml", session.run("podctl export parks").stdout)
    session.run(f"podctl drill {drill}")


def test_a_submitted_job_is_only_data(session, serve):
    pod = serve()
    mark = session.folder / "mark"
    for keys, cause in [
        ({"checkpoint-dir": str(mark)}, "cannot set"),
        ({"export-drill": str(mark)}, "cannot set"),
        ({"controller": "auto"}, "cannot set"),
        ({"workload": f"touch {mark}"}, "not a workload"),
        ({"workload": "job.yaml"}, "not a workload"),
        ({"slice": f"$(touch {mark})"}, "not a slice"),
        ({"x --fault": "chip:0,0,0"}, "not a key"),
        ({"speed": 3}, "not a key"),
        ({"processes": 9}, "from 1 to 8 processes"),
        ({"fault": "chip:0,0,0@step=1", "recovery": "reroute"}, "would fail"),
    ]:
        assert cause in pod.submit("job", status=2, **keys).stderr
    assert session.json("podctl jobs")["jobs"] == []
    jobs = session.folder / "home" / "pod" / "jobs"
    assert list(jobs.iterdir()) == []

    for name in ("../../../mark", ":", "`touch${IFS}mark`;", "--app"):
        pod.submit(name, steps=1, processes=2)
    eventually(
        lambda: [it["state"] for it in session.json("podctl jobs")["jobs"]] == ["finished"] * 4,
        "all",
    )
    assert list(session.folder.rglob("mark")) == []
    assert len(list(jobs.iterdir())) == 4


def test_the_api_has_reflection_and_a_health_check(session, serve):
    with grpc.insecure_channel(serve().address, [("grpc.enable_http_proxy", 0)]) as channel:
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=10) == b"\x08\x01"
        reflect = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
        list_services = b"\x3a\x00"
        assert b"podemu.v1.Controller" in next(
            channel.stream_stream(reflect)(iter([list_services]))
        )

        def field(number, data):
            return bytes([number << 3 | 2, len(data) & 127 | 128, len(data) >> 7]) + data

        file = bytes(session.write("wiring.csv", "chip,port,peer,peer_port"))
        for setting in [(b"wiring", file), (b"rewires", b"4x4x4=" + file + b"@step=0")]:
            settings = [(b"workload", b"matmul"), (b"slice", b"4x4x4"), setting]
            spec = b"".join(field(1, field(1, key) + field(2, value)) for key, value in settings)
            with pytest.raises(grpc.RpcError, match="did not come with it"):
                channel.unary_unary("/podemu.v1.Controller/Submit")(spec, timeout=10)


def test_version_1_of_the_state_opens_and_a_later_one_is_refused(session):
    state = session.folder / "state"
    state.mkdir()
    database = sqlite3.connect(state / "state.sqlite")
    database.executescript((Path(__file__).parent / "stored" / "state.sql").read_text())
    pod = Serving(session, f"--state {state}")
    jobs = session.json("podctl jobs")["jobs"]
    assert [(it["name"], it["state"]) for it in jobs] == [("done", "finished"), ("next", "queued")]
    assert kinds(pod.report("done")) == ["reconfigure"]
    assert session.json("podctl pod")["drained"] == ["pod/cube:1"]
    assert [it["part"] for it in session.json("podctl faults")["faults"]] == ["pod/chip:0:0,0,1"]
    pod.stop()
    database.execute("PRAGMA user_version = 2")
    assert "upgrade" in session.run(f"podemu serve --state {state}", status=2).stderr
