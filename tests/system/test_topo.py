import json

import pytest


@pytest.mark.parametrize(
    "shape, chips, diameter, hops",
    [
        ("4x4x4", 64, 6, 192),
        ("4x4x8", 128, 8, 512),
        ("4x4x8-twisted", 128, 6, 440),
        ("4x8x8-twisted", 256, 6, 1104),
        ("v4-8192", 4096, 24, 49152),
        ("1x1x1", 1, 0, 0),
    ],
)
def test_distances_are_as_published(session, shape, chips, diameter, hops):
    report = session.json(f"podemu topo {shape}")
    assert (report["chips"], report["diameter"]) == (chips, diameter)
    assert report["mean_hops"] * (chips - 1) == pytest.approx(hops)
    assert report["deadlock_free"]
    assert report["real_hardware"]


def test_a_free_form_torus_is_labelled(session):
    for command in ["topo", "predict all-reduce --slice", "run permute --processes 1 --slice"]:
        assert "not real hardware" in session.run(f"podemu {command} 3x5x2-torus").stdout


def test_a_route_goes_round_a_dead_switch(session):
    line = "podemu topo 4x4x4 --route 3,1,1 0,1,1"
    assert session.json(line)["route"] == [{"link": "3,1,1:+x", "to": "0,1,1", "channel": 0}]
    assert "through ocs:x5" in session.run(line).stdout
    faulty = session.json(f"{line} --fault ocs:x5")
    assert [hop["link"][-1] for hop in faulty["route"]] in (list("yxy"), list("zxz"))
    assert [hop["channel"] for hop in faulty["route"]] == [2, 0, 0]
    assert (faulty["bisection_cables"], faulty["dead_cables"]) == (31, 1)


def test_a_fallback_is_announced(session):
    for command in ["topo", "predict all-reduce --slice", "run all-to-all --processes 2 --slice"]:
        done = session.run(f"podemu {command} 6-torus --fault link:0,0,0:+x --json")
        assert done.stderr.count("fall back to general routes") == 1
        assert "general routes" in json.loads(done.stdout)["notices"][0]


def test_link_loads_follow_the_pattern_and_the_routing(session):
    line = "podemu topo 8x8x8 --traffic tornado --bytes 1MiB"
    assert session.json(line)["link_bytes_max"] == 3 << 20
    # Five eighths go the short way, and the rest round the other side.
    balanced = session.json(f"{line} --routing balanced")
    assert balanced["link_bytes_max"] == pytest.approx(15 / 8 * (1 << 20), rel=0.01)
    assert balanced["deadlock_free"]


def test_topo_and_predict_count_the_same_bytes(session):
    flags = "4x4x8-twisted --bytes 8MiB --fault ocs:y3 --routing balanced"
    survey = session.json(f"podemu topo {flags} --traffic all-reduce")
    job = session.json(f"podemu predict all-reduce --slice {flags}")
    for key in ["link_bytes_total", "link_bytes_max", "bound_seconds"]:
        assert survey[key] == job[key]


def test_the_cache_never_changes_a_route(session, tmp_path):
    line = "podemu topo 16x16x16 --fault ocs:y7 --route 1,2,1 7,9,13 --export-loads /dev/stdout"
    solved = session.run(line).stdout
    (table,) = (tmp_path / "home" / "routes").iterdir()
    written = table.stat().st_mtime_ns
    assert session.run(line).stdout == solved
    assert table.stat().st_mtime_ns == written

    whole = table.read_bytes()
    for damaged in [whole[:1000], whole[:-9] + b"\x01" * 9, b""]:
        table.write_bytes(damaged)
        assert session.run(line).stdout == solved
        assert table.read_bytes() == whole
    assert session.run(f"env PODEMU_HOME=/proc/none {line}").stdout == solved


@pytest.mark.parametrize(
    "flags, status, cause",
    [
        ("", 2, "SLICE"),
        ("4x4x4 --fault ocs:x5@step=1", 2, "topo has no time"),
        ("4x4x4 --route 0 64", 2, "no chip 64"),
        ("4x4x4 --traffic storm", 2, "no file 'storm'"),
        ("4x4x4 --bytes 1:8", 2, "one size"),
        ("4x4x4 --export-routes /proc/none/r.csv", 2, "cannot write"),
        ("1x1x2 --fault link:0,0,0:+z", 1, "cut in two"),
    ],
)
def test_topo_refuses(session, flags, status, cause):
    assert cause in session.run(f"podemu topo {flags}", status=status).stderr
