"""Chips with z = 0 are on one host, and those with z = 1 on the other. MPI goes over TCP."""

import json
from pathlib import Path

import pytest
from harness import SMALL, in_namespaces
from test_determinism import outcome, timing

MIB = 1 << 20


def on_two_hosts(session, flags):
    script = Path(__file__).with_name("two_hosts.sh")
    prefix = in_namespaces("--net", "--mount", "--uts")
    done = session.run(f"{prefix} {script} podemu run {flags} --json")
    return json.loads(done.stdout), int(done.stderr.split("bytes on the cable:")[1])


def test_training_with_faults_matches_one_process(session):
    healthy = f"{SMALL} --mesh data=2,fsdp=2,tensor=2 --steps 3"
    faulty = f"{healthy} --fault link:0,0,0:+z@t=180us --fault link:0,1,1:+x@step=2"
    reports = [on_two_hosts(session, flags)[0] for flags in (healthy, faulty)]
    for flags, report in zip((healthy, faulty), reports, strict=True):
        assert outcome(report) == outcome(session.json(f"podemu run {flags} --processes 1"))
        assert timing(report) == timing(session.json(f"podemu predict {flags}"))
    assert reports[1]["digest"] == reports[0]["digest"]
    assert reports[1]["emulated_seconds"] > reports[0]["emulated_seconds"]


def test_a_fault_in_mid_collective_between_hosts(session):
    healthy = "all-reduce --slice 2x2x2 --bytes 4MiB"
    report, cable = on_two_hosts(session, f"{healthy} --fault link:0,0,0:+z@t=30us")
    assert report["checked"]
    assert report["recoveries"][0]["resent_bytes"] > 0
    assert report["digest"] == session.json(f"podemu run {healthy} --processes 1")["digest"]
    assert cable > 8 * MIB


def test_a_detour_passes_through_the_chips_on_its_route(session):
    # Each chip sends to its neighbour along x, which is on the same host.
    flags = "permute --slice 2x2x2 --bytes 8MiB"
    healthy, cable = on_two_hosts(session, flags)
    assert healthy["relayed_bytes"] == {}
    assert cable < MIB

    # Now 0,0,0 and 1,0,0 can reach each other only by way of the other host.
    faulty, cable = on_two_hosts(session, f"{flags} --fault link:0,0,0:+x --fault link:0,0,0:+y")
    assert faulty["digest"] == healthy["digest"]
    assert faulty["relayed_bytes"] == {"0,0,1": 16 * MIB, "1,0,1": 16 * MIB}
    assert 32 * MIB < cable < 36 * MIB


@pytest.mark.parametrize(
    "flags",
    [
        "all-reduce --bytes 100001 --algorithm ring",
        "all-reduce --bytes 100001 --algorithm low-latency",
        "reduce-scatter --bytes 128KiB --algorithm direct",
        "all-to-all --traffic complement --bytes 99999",
    ],
)
def test_spread_transfers_cross_hosts_in_parts(session, flags):
    flags += " --slice 4x4x4 --assume link-bandwidth=1GB/s --routing balanced"
    flags += " --fault ocs:z5 --fault link:2,2,1:+z@t=15us --fault slow-link:0,0,1:+z:0.2"
    report, _ = on_two_hosts(session, flags)
    assert report["checked"]
    assert report["recoveries"][-1]["resent_bytes"] > 0
    assert report["relayed_bytes"]
    assert timing(report) == timing(session.json(f"podemu predict {flags}"))
    on_table = session.json(f"podemu predict {flags} --routing tpu")
    assert report["link_bytes_max"] != on_table["link_bytes_max"]
