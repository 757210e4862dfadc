import pytest
from harness import MPIRUN

REFUSED = [
    ("transformer --slice 3x3x3", "cannot make the slice '3x3x3'"),
    ("transformer --slice big", "not a slice"),
    ("transformer --mesh data=3", "slice 2x2x2 has 8"),
    ("transformer --mesh tensor=8 --heads 12", "tensor=8 does not divide --heads 12"),
    ("transformer --mesh fsdp=8 --d-model 100", "does not divide --d-model 100"),
    ("transformer --batch 12 --mesh fsdp=8", "does not divide --batch 12"),
    ("transformer --batch 3 --heads 6", "use --batch 8"),
    ("transformer --mesh data=2,data=4", "at most once"),
    ("transformer --d-model 16384 --layers 12 --mesh data=8", "of HBM on each chip"),
    ("all-reduce --bytes 20GiB", "needs 40 GiB of HBM on each chip, and a chip has 30.75 GiB"),
    ("matmul --m 16777216 --k 16777216", "beyond a chip's HBM"),
    ("matmul --m 0", "--m takes a whole number"),
    ("matmul --dtype s32", "the MXU takes"),
    ("matmul --layers 2", "--layers is a flag of transformer"),
    ("matmul --steps 0", "from 1 to"),
    ("matmul --steps many", "'forever'"),
    ("matmul --fault link:0,0,0:-x", "has no -x link"),
    ("matmul --fault link:0,0,0:+x --heal 1", "say when"),
    ("matmul --fault ocs:x5", "no cable through that switch"),
    ("matmul --slice 4x4x4 --fault ocs:x16", "from 0 to 15"),
    ("matmul --fault slow-link:0,0,0:+x:0", "share of speed left"),
    ("matmul --fault slow-link:0,0,0:+x:1.5", "share of speed left"),
    ("matmul --fault lossy-link:0,0,0:+x:nan", "share of packets lost"),
    ("matmul --routing fast", "tpu, balanced or a file"),
    ("matmul --slice 4x4x4-twisted", "cannot be twisted"),
    ("all-reduce --algorithm tree", "not an algorithm"),
    ("all-to-all --algorithm ring", "always sends directly"),
    ("all-reduce --bytes 1GiB:1KiB", "a range rises"),
    ("all-reduce --bytes 1:8 --steps forever", "give a number"),
    ("all-reduce --groups 0,1/2,3", "each of the chips 0 to 7 once"),
    ("all-gather --groups 0,1/2,3,4,5,6,7", "of one size"),
    ("all-reduce --mesh a=8 --over b", "no axis called 'b'"),
    ("all-reduce --traffic tornado", "is for all-to-all"),
    ("matmul --assume luck=1", "not an assumption"),
    ("matmul --recovery luck", "not a recovery"),
    ("matmul --fault host:2", "has 2 hosts"),
    ("matmul --fault pod/cube:64@step=1", "cubes run from 0 to 63"),
    ("matmul --fault pod/miswire:x5:0:2", "in a pod file"),
    ("matmul --checkpoint-every 0", "from 1 to"),
    ("matmul --slice 4x4x8 --rewire 4x4x8-twisted", "say when"),
    ("matmul --rewire 2x2x4@step=1", "cannot be rewired"),
    ("matmul --event party@step=1", "not an event"),
    ("all-reduce --bytes 1:8 --checkpoint-every 1", "give one size"),
    ("missing.yaml", "cannot read"),
    ("matmul --frobnicate", "--frobnicate"),
    ("resnet", "not a workload"),
]


@pytest.mark.parametrize("command", ["run", "predict"])
@pytest.mark.parametrize("flags, cause", REFUSED)
def test_bad_input_is_refused_before_anything_starts(session, command, flags, cause):
    done = session.run(f"podemu {command} {flags}", status=2)
    assert done.stderr.startswith("podemu: ")
    assert cause in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("processes", [1, 64])
def test_a_job_beyond_host_memory_can_still_be_predicted(session, processes):
    flags = "all-reduce --slice 8x8x8 --bytes 15GiB"
    done = session.run(f"podemu run {flags} --processes {processes}", status=2)
    assert "of host memory" in done.stderr
    assert "podemu predict" in done.stderr
    assert session.json(f"podemu predict {flags}")["link_bytes_max"] > 1 << 32


@pytest.mark.parametrize("command", ["run", "predict"])
def test_a_slice_cut_in_two_fails_a_job_that_may_only_reroute(session, command):
    faults = "--fault link:0,0,0:+x --fault link:0,0,0:+y --fault link:0,0,0:+z@step=5"
    done = session.run(f"podemu {command} transformer {faults} --recovery reroute", status=1)
    assert done.stderr.startswith("podemu: in step 5")
    assert "cut in two" in done.stderr


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--slice 1x1x2", "from 1 to 2 processes, not 4"),
        ("--slice 5x5x5", "cannot make"),
        ("--oops", "--oops"),
    ],
)
def test_under_mpirun_only_the_lead_complains(session, flags, cause):
    assert (
        session.run(f"{MPIRUN} -n 4 podemu run matmul {flags}", status=2).stderr.count(cause) == 1
    )


def test_a_fault_that_never_fired_is_reported(session):
    line = "podemu run matmul --slice 1x1x2 --processes 1 --fault link:0,0,0:+z@step=9"
    assert "link:0,0,0:+z@step=9 never fired" in session.run(line).stdout
    assert session.json(line)["unfired_faults"] == ["link:0,0,0:+z@step=9"]


def test_host_memory_counts_the_copies_that_a_product_stages(session):
    def gibibytes_needed(precision):
        line = "podemu run matmul --slice 4x4x4 --m 1 --k 65536 --n 65536 --dtype f32"
        error = session.run(f"{line} --precision {precision}", status=2).stderr
        amount, unit = error.split("needs ")[1].split()[:2]
        return float(amount) * {"GiB": 1, "TiB": 1024}[unit]

    assert gibibytes_needed("high") > 2 * gibibytes_needed("highest")
