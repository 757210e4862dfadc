import os
import signal
from pathlib import Path

import pytest
from harness import TINY, eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
JOB = {**TINY, "name": "a", "steps": 6}


@pytest.mark.parametrize("drill", sorted((EXAMPLES / "drills").iterdir()), ids=lambda it: it.stem)
def test_the_example_passes(session, drill):
    assert session.run(f"podctl drill {drill}").stdout.endswith(f"drill {drill.stem} passed\n")
    assert list((session.folder / "home" / "scratch").iterdir()) == []


@pytest.mark.parametrize(
    "drill, cause",
    [
        (
            {"timeline": [{"fail": "chip:0,0,0@step=4"}], "expect": ["at most 3 steps lost"]},
            "(4 steps)",
        ),
        ({"timeline": [{"fail": "chip:0,0,0@step=4"}], "expect": ["goodput over 90%"]}, "goodput"),
        ({"expect": ["recovered by standby"]}, "(none)"),
        ({"expect": ["digest is 0"]}, "digest is 0"),
        ({"expect": ["fails"]}, "it finished"),
        ({"timeline": [{"fail": "chip:0,0,0@step=9"}]}, "never fired"),
        ({"timeline": [{"fail": "pod/cube:0", "at": "step=9"}]}, "never fired"),
        ({"pod": {"cubes": 1}, "timeline": [{"fail": "cube:0@step=1"}]}, "a is waiting"),
    ],
)
def test_a_drill_fails_for_a_reason(session, drill, cause):
    file = session.write("drill.yaml", {"jobs": [JOB], **drill})
    lines = session.run(f"podctl drill {file}", status=1).stdout.splitlines()
    assert any("FAILED" in line and cause in line for line in lines)


@pytest.mark.parametrize(
    "drill, cause",
    [
        ({"expects": []}, "'expects' is not a key"),
        ({"jobs": [{**JOB, "stepz": 3}]}, "'stepz' is not a key"),
        ({"timeline": [{"break": "chip:0,0,0"}]}, "'break' is not a key"),
        ({"timeline": [{"fail": "chip:9,0,0@step=1"}]}, "no chip 9,0,0"),
        ({"timeline": [{"fail": "chip:0,0,0", "job": "b"}]}, "no job is called 'b'"),
        ({"timeline": [{"random": {"kinds": ["ocs"]}}]}, "can have no ocs fault"),
        ({"expect": ["all is well"]}, "not an expectation"),
        ({"expect": ["recovered by stanby"]}, "not an expectation"),
        ({"expect": ["goodput over 190%"]}, "not an expectation"),
        ({"timeline": [{"fail": "pod/cube:99@step=5"}]}, "from 0 to 63"),
        ({"version": 2}, "upgrade"),
        ("jobs: [{workload: matmul, fault: chip:0,0,0}]", "put quotes"),
        ("jobs: " + "[" * 100_000, "nested too deeply"),
        ("#" * 2_000_000, "longer than"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_drill_is_refused(session, drill, cause):
    file = session.write(
        "drill.yaml", drill if isinstance(drill, str) else {"jobs": [JOB], **drill}
    )
    assert cause in session.run(f"podctl drill {file}", status=2).stderr


def test_a_drill_may_expect_a_job_to_find_no_spare(session):
    session.write("job.yaml", JOB)
    session.write("pod.yaml", {"cubes": 1})
    drill = {"pod": "pod.yaml", "jobs": ["job.yaml"], "timeline": [{"fail": "cube:0@step=1"}]}
    session.run(f"podctl drill {session.write('drill.yaml', {**drill, 'expect': ['fails']})}")


def test_an_interrupted_drill_heals_its_own_faults_and_no_others(session, serve):
    pod = serve()
    session.run("podctl fail pod/ocs:z1")
    job = {**JOB, "slice": "4x4x4", "steps": "forever", "pace": "30ms"}
    timeline = [{"fail": "pod/cube:9"}, {"drain": "pod/cube:8"}, {"fail": "chip:0,0,0@step=1"}]
    drill = session.start(
        f"podctl drill {session.write('d.yaml', {'jobs': [job], 'timeline': timeline})}"
    )
    eventually(lambda: "reconfigure" in drill.out.read_text(), "the recovery")
    os.kill(drill.process.pid, signal.SIGINT)
    assert drill.wait() == 1
    state = session.json("podctl pod")
    assert ([it["part"] for it in state["faults"]], state["drained"]) == (["pod/ocs:z1"], [])
    assert pod.job("a")["state"] == "cancelled"


def test_a_job_file_is_its_flags_however_it_is_saved(session):
    flags = "transformer --mesh data=2,fsdp=4 --steps 4 --fault link:0,0,0:+x@step=1"
    text = "\ufeff# Mine\r\n\r\nWorkload: Transformer\r\nmesh: {data: 2, fsdp: 4}\r\n--steps: 9\r\n"
    file = session.write(
        "JOB.YML", text + "Faults:\r\n  - link:0,0,0:+x@step=1\r\n  -\r\nd_model: 128\r\n"
    )
    assert session.json(f"podemu predict {file} --steps 4") == session.json(
        f"podemu predict {flags}"
    )
    assert session.json(f"podemu predict {EXAMPLES / 'job.yaml'} --steps 25")["checkpoints"] == 2
