import pytest
from test_determinism import timing

ALGORITHMS = ["ring", "direct", "low-latency", "single-ring", "one-way-ring"]


def test_a_range_of_sizes_is_run_as_each_is_predicted(session):
    flags = "all-reduce --slice 2x2x2 --fault link:0,0,0:+x --routing balanced --bytes"
    sizes = session.json(f"podemu run {flags} 16:4MiB --factor 8")["sizes"]
    assert [size["bytes"] for size in sizes] == [16 * 8**i for i in range(7)]
    assert (sizes[0]["algorithm"], sizes[-1]["algorithm"]) == ("low-latency", "ring")
    for size in sizes:
        assert size["checked"]
        assert timing(size) == timing(session.json(f"podemu predict {flags} {size['bytes']}"))
        assert size["bound_seconds"] < size["step_seconds"]
        assert size["algbw_bytes_per_second"] == pytest.approx(size["bytes"] / size["step_seconds"])
        assert size["busbw_bytes_per_second"] == pytest.approx(
            size["algbw_bytes_per_second"] * 14 / 8
        )


def test_the_table_has_a_row_for_each_size(session):
    text = session.run("podemu predict all-gather --slice 4x4x4 --bytes 1MiB:1GiB").stdout
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    assert [int(row[0]) for row in rows] == [1 << power for power in range(20, 31)]
    bus, bound = float(rows[-1][5]), float(rows[-1][7])
    assert bound == pytest.approx(6 * 43.4)
    assert 0.99 * bound < bus < bound


def test_auto_is_the_quickest_algorithm(session):
    for size in ["64", "256KiB", "32MiB"]:
        line = f"podemu predict all-reduce --slice 4x8x8-twisted --bytes {size} --algorithm"
        times = [session.json(f"{line} {name}")["step_seconds"] for name in ALGORITHMS]
        assert session.json(f"{line} auto")["step_seconds"] == min(times)
        assert len(set(times)) == len(times)


def test_latency_steps_on_a_whole_pod(session):
    line = "podemu predict all-reduce --slice 16x16x16 --algorithm"
    steps = [session.json(f"{line} {name}")["latency_steps"] for name in ALGORITHMS]
    assert steps == [90, 6, 3, 8190, 90]


@pytest.mark.parametrize(
    "flags",
    [
        "all-reduce --slice 7-torus --groups 0,5,2/1/6,3,4",
        "all-gather --slice 4x4x8-twisted --mesh a=2,b=-1,c=8 --over c,a",
        "reduce-scatter --slice 4x4x4 --mesh a=8,b=8 --over a",
        "all-to-all --slice 2x2x2 --groups 7,0,3,5/1,2,6,4",
        "all-to-all --slice 3x5x2-torus --traffic hotspot --bytes 999",
        "permute --slice 2x4x4 --mesh a=2,b=16 --over b",
    ],
)
def test_collectives_over_groups(session, flags):
    assert session.json(f"podemu run {flags} --processes 3")["checked"]


def test_an_order_that_is_no_physical_ring_pays_for_its_hops(session):
    line = "podemu predict permute --slice 2x2x1 --bytes 1000"
    assert session.json(f"{line} --mesh all=4 --over all")["link_bytes_total"] == 4000
    assert session.json(f"{line} --groups 0,1,2,3")["link_bytes_total"] == 6000


@pytest.mark.parametrize("fault", ["slow-link:1,0,0:+y:0.5", "lossy-link:1,0,0:+y:1e-4", "ocs:y1"])
def test_faults_slow_a_job_until_they_are_healed(session, fault):
    line = "all-reduce --slice 4x4x4 --bytes 4MiB --steps 3 --processes 2"
    healthy = session.json(f"podemu run {line}")
    faulty = session.json(f"podemu run {line} --fault {fault}")
    assert faulty["digest"] == healthy["digest"]
    assert faulty["step_seconds"] > healthy["step_seconds"]
    balanced = session.json(f"podemu predict {line} --fault {fault} --routing balanced")
    assert healthy["step_seconds"] < balanced["step_seconds"] < faulty["step_seconds"]
    healed = session.json(f"podemu predict {line} --fault {fault} --heal {fault}@step=1")
    assert healed["algbw_bytes_per_second"] == healthy["algbw_bytes_per_second"]
    assert timing(session.json(f"podemu predict {line} {' '.join(healed['replay'])}")) == timing(
        healed
    )


def test_a_link_that_slows_in_mid_transfer_slows_the_rest(session):
    line = "podemu predict permute --slice 1x1x2 --bytes 434MB"
    assert session.json(line)["step_seconds"] == pytest.approx(0.01, rel=0.01)
    slowed = session.json(f"{line} --fault slow-link:0,0,0:+z:0.25@t=5ms")
    assert slowed["step_seconds"] == pytest.approx(0.025, rel=0.01)


def test_balanced_training_is_no_slower_and_has_the_same_bits(session):
    line = "podemu run transformer --slice 4x4x4 --layers 1 --d-model 256 --seq 8 --steps 2"
    line += " --mesh data=4,fsdp=4,tensor=4 --processes 1 --assume link-bandwidth=1GB/s"
    healthy = session.json(line)
    line += " --fault ocs:x2 --fault ocs:z7@step=1 --fault slow-link:1,1,1:+y:0.3"
    table, balanced = session.json(line), session.json(f"{line} --routing balanced")
    assert healthy["digest"] == table["digest"] == balanced["digest"]
    assert balanced["step_seconds"] < table["step_seconds"]


def test_podctl_fails_and_heals_a_switch(session):
    line = "podemu run all-reduce --slice 4x4x4 --bytes 64KiB --processes 2 --routing balanced"
    job = session.start(f"{line} --steps forever --pace 20ms --json")
    session.after_steps(1)
    for order in ["fail ocs:z5", "fail slow-link:0,0,0:+x:0.1", "fail link:1,1,3:+z"]:
        assert session.json(f"podctl {order}")["state"] == "active"
    assert "already down" in session.run("podctl fail ocs:z5", status=2).stderr
    for order in ["heal ocs:z5", "heal slow-link:1,0,0:-x"]:
        assert session.json(f"podctl {order}")["state"] == "healed"
    session.run("podctl cancel")
    live = job.report()
    replayed = session.json(f"{line} --steps {live['steps']} {' '.join(live['replay'])}")
    assert (timing(replayed), replayed["digest"]) == (timing(live), live["digest"])


def test_a_long_solve_for_routes_is_no_hang(session):
    line = "podemu run permute --slice 1500-torus --bytes 8 --processes 2 --hang-timeout 2s"
    job = session.start(f"{line} --steps forever --pace 50ms --json")
    session.after_steps(1)
    session.run("podctl fail link:5,0,0:+x")
    session.run("podctl cancel")
    report = job.report()
    assert (report["checked"], len(report["recoveries"])) == (True, 1)


def test_a_range_takes_no_live_faults_and_can_be_cancelled(session):
    job = session.start("podemu run permute --bytes 8:1MiB --steps 100 --pace 50ms --json")
    session.after_steps(1)
    assert "--fault" in session.run("podctl fail link:0,0,0:+x", status=2).stderr
    session.run("podctl cancel")
    assert len(job.report()["sizes"]) < 18


def test_an_all_gather_of_dmas_equals_the_built_in_one(session):
    text = session.run("mpirun --oversubscribe --allow-run-as-root -n 8 ring_all_gather").stdout
    own, built_in = (line.split()[1] for line in text.splitlines() if "digest" in line)
    assert own == built_in
