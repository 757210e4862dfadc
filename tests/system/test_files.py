"""Wirings, routes and traffic from users' files."""

import re

import pytest
from test_determinism import timing

ROUTING = ["diameter", "mean_hops", "link_bytes_total", "link_bytes_max", "virtual_channels"]


def routing(report):
    return {key: report[key] for key in ROUTING}


@pytest.fixture
def write(tmp_path):
    def write(text, name="given.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def export(session, tmp_path):
    def export(kind, flags):
        session.run(f"podemu topo {flags} --export-{kind} {tmp_path / kind}")
        return (tmp_path / kind).read_text()

    return export


def rewired(text):
    """Crosses two cables of switch z0 in a 4x4x8, and leaves switch x1 dark."""
    text = text.replace("48,z+,64,z-", "48,z+,112,z+").replace("112,z+,0,z-", "64,z-,0,z-")
    return re.sub(r".*,x1\n", "", text)


def test_a_wiring_file_gives_the_slice_that_it_came_from(session, write, export):
    wiring = write(export("wiring", "4x4x8-twisted"))
    from_file = session.json(f"podemu topo 4x4x8 --wiring {wiring}")
    assert (from_file["form"], from_file["real_hardware"]) == ("twisted torus", True)
    assert routing(from_file) == routing(session.json("podemu topo 4x4x8-twisted"))
    job = "podemu predict all-reduce --bytes 16MiB --fault ocs:x3 --slice"
    assert timing(session.json(f"{job} 4x4x8 --wiring {wiring}")) == timing(
        session.json(f"{job} 4x4x8-twisted")
    )


def test_an_irregular_wiring_runs(session, write, export):
    wiring = write(rewired(export("wiring", "4x4x8")))
    survey = session.json(f"podemu topo 4x4x8 --wiring {wiring}")
    assert (survey["form"], survey["cables"], survey["deadlock_free"]) == ("irregular", 382, True)
    flags = f"all-reduce --slice 4x4x8 --wiring {wiring} --fault ocs:z0@t=20us --routing balanced"
    report = session.json(f"podemu run {flags} --processes 3")
    assert report["checked"]
    assert timing(report) == timing(session.json(f"podemu predict {flags}"))
    assert "no cable through" in session.run(f"podemu predict {flags} --fault ocs:x1", 2).stderr


def test_a_free_form_wiring_may_be_any_graph(session, write):
    star = write("chip,port,peer,peer_port\n0,x+,1,x-\n0,y+,2,z+\n0,z-,3,y-\n")
    survey = session.json(f"podemu topo 4-torus --wiring {star}")
    assert (survey["diameter"], survey["mean_hops"], survey["real_hardware"]) == (2, 1.5, False)
    assert session.json(f"podemu run all-to-all --slice 4-torus --wiring {star}")["checked"]


def test_exported_routes_are_the_same_routes(session, write, export):
    faulty = "4x4x4 --fault ocs:z5"
    routes = write(export("routes", faulty))
    ours = routing(session.json(f"podemu topo {faulty}"))
    for flags in (faulty, "4x4x4"):
        report = session.json(f"podemu topo {flags} --routing {routes}")
        assert (routing(report), report["deadlock_free"], report["notices"]) == (ours, True, [])


def test_routes_of_ones_own_are_followed_until_they_break(session, write):
    routes = write('source,target,path\n"0,0,0","1,0,0",z+ x+ z-\n')
    flags = f"permute --slice 2x2x2 --bytes 1000 --routing {routes}"
    assert session.json(f"podemu run {flags}")["link_bytes_total"] == 10_000
    broken = session.json(f"podemu run {flags} --fault link:0,0,0:+z --processes 1")
    assert broken["link_bytes_total"] == 8_000
    assert "1 route of your own" in broken["notices"][0]


def test_channels_that_can_deadlock_are_found(session, write):
    rows = "".join(f"{chip},{(chip + 2) % 4},x+ x+,0 0\n" for chip in range(4))
    routes = write("source,target,path,channels\n" + rows)
    survey = session.json(f"podemu topo 4-torus --routing {routes}")
    assert not survey["deadlock_free"]
    assert sorted(survey["deadlock_cycle"]) == [f"{chip},0,0:+x/0" for chip in range(4)]
    for command in ("run", "predict"):
        line = f"podemu {command} all-to-all --slice 4-torus --routing {routes}"
        assert "can deadlock" in session.run(line, status=2).stderr
    write("source,target,path\n" + rows.replace(",0 0", ""))
    assert session.json(f"podemu topo 4-torus --routing {routes}")["deadlock_free"]


PAIRS = "source,target,bytes\n0,3,1000\n1,0,7\n2,0,1024\n2,2,5\n"


@pytest.mark.parametrize(
    "text",
    [
        PAIRS,
        "\ufeff" + PAIRS.replace("\n", "\r\n").replace(",", ";").upper(),
        "My traffic\n\n" + PAIRS.replace(",", "\t").replace("\n", "\t\t\r"),
        'bytes,note,target,source\n1e3,"a, b",3,0\n,,,\n7.0,,0,1\n# why\n1KiB,,0,"0,1,0"\n5,,2,2',
        "0,0,0,1000\n7,0,0,0\n1024,0,5,0\n0,0,0,0\n",
        "# source target bytes\n0.0 3.0 1e3\n1.0 0.0 7\n2.0 0.0 1024\n2.0 2.0 5\n",
        "# numpy\n0 0 0 1.0e+03\n7  0 0 0\n1024 0 5 0\n0 0 0 0",
    ],
)
def test_traffic_is_read_however_it_was_saved(session, write, text):
    report = session.json(
        f"podemu run all-to-all --slice 2x2x1 --processes 1 --traffic {write(text)}"
    )
    assert report["checked"]
    assert (report["link_bytes_total"], report["bytes"]) == (2 * 1000 + 7 + 1024, 1031)


def test_exported_traffic_loads_the_same_links(session, write, export):
    flags = "2x4x4 --traffic reduce-scatter --bytes 3MiB"
    traffic = write(export("traffic", flags))
    assert export("loads", f"2x4x4 --traffic {traffic}") == export("loads", flags)
    report = session.json(f"podemu run all-to-all --slice 2x4x4 --traffic {traffic} --processes 4")
    assert report["checked"]


CABLES = "chip,port,peer,peer_port\n"
ROUTES = "source,target,path,channels\n"


@pytest.mark.parametrize(
    "flags, text, cause",
    [
        ("4x4x4 --wiring", CABLES + "3,x+,4,x-", "line 2: the switches cannot join"),
        ("4x4x4 --wiring", CABLES + "0,x+,2,x-", "on no switch"),
        ("4x4x8 --wiring", CABLES + "3,x+,0,x-\n3,x+,64,x-", "line 3: the port x+ of chip 3"),
        ("4x4x8 --wiring", CABLES, "in two parts"),
        ("4-torus --wiring", CABLES + "0,x+,0,x-", "joined to itself"),
        ("4-torus --wiring", CABLES + "0,w+,1,x-", "'w+' is not a port"),
        ("4-torus --wiring", "0,x+,1,x-", "no header"),
        ("4-torus --wiring", "# podemu wiring version 2\n" + CABLES, "use a newer one"),
        ("4-torus --wiring", CABLES.encode("utf-16"), "not UTF-8"),
        ("4-torus --routing", ROUTES + "0,2,x+", "ends at 1,0,0"),
        ("4-torus --routing", ROUTES + "0,1,up", "not a path"),
        ("4-torus --routing", ROUTES + "0,1,x+,0 0", "1 hop and 2 channels"),
        ("4-torus --routing", ROUTES + "0,1,x+\n0,1,x+", "a pair has one"),
        ("4-torus --traffic", PAIRS + "0,3,1", "line 6: chip 0 sends to chip 3 in an earlier"),
        ("4-torus --traffic", PAIRS + "#REF!,1,1", "'#REF!' is not a chip"),
        ("4-torus --traffic", PAIRS + "0,4,1", "no chip 4"),
        ("4-torus --traffic", PAIRS + "0,1,1.000", "not plainly a whole number"),
        ("4-torus --traffic", PAIRS + "0,1,1,000", "put quotes"),
        ("4-torus --traffic", PAIRS + "0,1,-5", "not a size"),
        ("4-torus --traffic", "1,2,3,4\n" * 3, "4 rows of 4 sizes"),
        ("4-torus --traffic", "", "neither the header"),
        pytest.param("4-torus --traffic", "," * (2 << 20), "at most 1 MiB", id="long line"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(session, write, flags, text, cause):
    assert cause in session.run(f"podemu topo {flags} {write(text)}", status=2).stderr


def test_an_endless_file_is_refused(session):
    assert "plain file" in session.run("podemu topo 4-torus --wiring /dev/zero", status=2).stderr


def test_an_export_does_not_replace_an_input(session, write):
    traffic = write(PAIRS)
    for flags in ("--traffic", "--export-loads"):
        line = f"podemu topo 4-torus {flags} {traffic} --export-routes {traffic.parent}/./given.csv"
        assert "named for two things" in session.run(line, status=2).stderr
    assert traffic.read_text() == PAIRS


def test_long_uneven_traffic_is_checked_in_parts(session, write):
    traffic = write("source,target,bytes\n0,1,300007\n2,1,99\n3,1,50001\n1,3,70000\n")
    assert session.json(f"podemu run all-to-all --slice 2x2x1 --traffic {traffic}")["checked"]
