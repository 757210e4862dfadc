"""The link model against SimGrid's flow model, with 50 GB/s and 1 us links."""

import pytest

PLAIN_LINKS = "--assume link-bandwidth=50GB/s --assume first-hop=1us --assume further-hop=1us"
PLAIN_LINKS += " --assume collective-launch=0"


@pytest.mark.parametrize("side, microseconds", [(4, 59.3), (8, 83.9), (16, 132.0)])
def test_a_one_way_ring_takes_as_long_as_on_simgrids_own_torus(session, side, microseconds):
    theirs = float(session.run(f"simgrid_all_reduce {side} {1 << 20}").stdout)
    assert theirs * 1e6 == pytest.approx(microseconds, abs=0.1)
    flags = f"--slice {side}x{side}x{side} --bytes 1MiB --algorithm one-way-ring {PLAIN_LINKS}"
    ours = session.json(f"podemu predict all-reduce {flags}")["step_seconds"]
    assert ours == pytest.approx(theirs, rel=0.05)


@pytest.mark.parametrize(
    "case",
    [
        "free 4x4x4 all-reduce ring 1MiB tpu",
        "free 4x4x4 all-reduce direct 1MiB tpu",
        "free 4x4x4 all-reduce low-latency 64KiB tpu",
        "free 4x4x4 all-reduce single-ring 1MiB tpu",
        "free 4x4x8 all-reduce ring 1MiB tpu",
        "free 2x2x2 reduce-scatter ring 1MiB tpu",
        "free 4x4x8-twisted all-gather ring 4MiB tpu",
        "free 4x4x4 all-to-all auto 1MiB tpu",
        "free 3x3x6-twisted-torus all-to-all auto 64MiB tpu",
        "free 4x4x4 all-to-all auto 64MiB tpu ocs:x5",
        "free 4x4x4 permute auto 1MiB tpu link:0,0,0:+x",
        "phases 4x4x8 all-reduce direct 1MiB tpu",
        "phases 4x4x8 all-reduce ring 64MiB tpu",
        "phases 4x4x8-twisted all-reduce ring 64MiB tpu",
        "phases 4x4x4 all-reduce ring 64MiB tpu ocs:x5",
        "rounds 4x4x4 all-reduce ring 64MiB balanced ocs:x5",
        "rounds 4x4x8-twisted all-reduce ring 64MiB balanced ocs:x5",
    ],
)
def test_the_same_transfers_take_the_same_time(session, case):
    theirs, ours = map(float, session.run(f"simgrid_replay {case}").stdout.split())
    assert ours == pytest.approx(theirs, rel=0.05)
