"""A script that drives a slice never notices a fault, but in the report."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import psutil
import pytest
from differential import BIN
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

from podemu import JobFailure, Slice

STEPS = 12
OPTIMIZER = optax.adam(1e-2)


def batches():
    random = np.random.default_rng(0)
    while True:
        yield random.standard_normal((16, 32), np.float32)


def loss_of(weights, x):
    return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - x[:, ::-1]) ** 2)


def first_state():
    weights = [jax.random.normal(key, (32, 32)) / 6 for key in jax.random.split(jax.random.key(0))]
    return weights, OPTIMIZER.init(weights)


def train_step(state, x):
    loss, slopes = jax.value_and_grad(loss_of)(state[0], x)
    updates, moments = OPTIMIZER.update(slopes, state[1])
    return (optax.apply_updates(state[0], updates), moments), loss


def train(between=lambda step: None, is_replicated=False, **options):
    """Every third step also evaluates, and the first makes the state."""
    with Slice("2x2x2", quiet=True, name="train", marks_steps=True, **options) as pod:
        mesh = pod.mesh((4, 2), ("data", "model"))
        placing = jax.tree.map(
            lambda x: NamedSharding(
                mesh, P() if is_replicated or not x.shape else P("data", "model")
            ),
            jax.eval_shape(first_state),
        )
        rows = NamedSharding(mesh, P("data"))
        state = pod.jit(first_state, out_shardings=placing)()
        step = pod.jit(
            train_step,
            in_shardings=(placing, rows),
            out_shardings=(placing, None),
            donate_argnums=0,
        )
        evaluate = pod.jit(loss_of)
        losses = []
        for number, batch in zip(range(STEPS), batches(), strict=False):
            state, loss = step(state, batch)
            losses.append(loss if number % 2 else float(loss))
            between(number)
            if number % 3 == 0:
                losses.append(evaluate(state[0], batch))
            pod.end_step()
        return [float(loss) for loss in losses], pod.report()


@pytest.fixture(scope="module")
def healthy():
    losses, report = train()
    assert losses[-1] < losses[0]
    assert (report["steps"], report["goodput"]) == (STEPS, 1)
    return losses, report


def kinds(report):
    return [(it["kind"], it["step"], it["lost_steps"]) for it in report["recoveries"]]


def test_processes_change_neither_values_nor_time(healthy):
    losses, report = train(processes=1)
    assert (losses, report["report_digest"]) == (healthy[0], healthy[1]["report_digest"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"faults": ["link:0,0,0:+x@step=3"]}, [("reroute", 3, 0)]),
        ({"faults": ["chip:1,0,0@step=7"]}, [("reconfigure", 7, 7)]),
        ({"faults": ["chip:1,0,0@step=7"], "checkpoint_every": 5}, [("reconfigure", 7, 2)]),
        ({"faults": ["chip:1,0,0@step=11"], "checkpoint_every": 2}, [("reconfigure", 11, 1)]),
        ({"faults": [f"chip:1,0,0@step={STEPS}"]}, []),
        ({"events": ["preempt@step=4"]}, []),
    ],
)
def test_planned_faults(healthy, options, expected):
    losses, report = train(processes=3, **options)
    assert (losses, report["digest"]) == (healthy[0], healthy[1]["digest"])
    assert kinds(report) == expected
    useful = report["emulated_seconds"] * report["goodput"]
    assert useful == pytest.approx(healthy[1]["emulated_seconds"])


@pytest.mark.parametrize("share", [0.02, 0.31, 0.5, 0.77])
def test_faults_within_a_call(healthy, share):
    when = f"@t={healthy[1]['emulated_seconds'] * share * 1e9:.0f}ns"
    losses, report = train(processes=1, faults=[f"link:0,0,0:+y{when}", f"chip:1,1,1{when}"])
    assert losses == healthy[0]
    assert "reconfigure" in [it["kind"] for it in report["recoveries"]]


def test_a_standby_copies_replicas():
    expected, _ = train(is_replicated=True, processes=1)
    losses, report = train(is_replicated=True, faults=["chip:1,0,0@step=7"], recovery="standby")
    assert (losses, kinds(report)) == (expected, [("standby", 7, 0)])


def chip_processes():
    """Of this test's slice, by rank."""
    found = {}
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if child.name() == "podemu" and "OMPI_COMM_WORLD_RANK" in child.environ():
                found[int(child.environ()["OMPI_COMM_WORLD_RANK"])] = child
    return found


@pytest.mark.parametrize(("rank", "step", "every"), [(0, 8, 5), (2, 7, 1000), (1, 9, 1)])
def test_a_killed_process(healthy, rank, step, every):
    def kill(number):
        if number == step:
            chip_processes()[rank].kill()

    losses, report = train(kill, processes=3, checkpoint_every=every)
    assert (losses, report["digest"]) == (healthy[0], healthy[1]["digest"])
    assert [it["kind"] for it in report["recoveries"]] == ["restart"]


@pytest.mark.parametrize(
    ("order", "kind"), [("fail link:0,0,0:+z", "reroute"), ("fail chip:0,1,0", "reconfigure")]
)
def test_podctl_reaches_a_slice_that_waits_for_its_script(healthy, order, kind):
    def operate(number):
        if number == 6:
            subprocess.run(
                [BIN / "podctl", "--job", "train", *order.split()], check=True, timeout=30
            )

    losses, report = train(operate, processes=2, checkpoint_every=4)
    assert losses == healthy[0]
    assert [it["kind"] for it in report["recoveries"]] == [kind]


@pytest.mark.parametrize(
    ("fault", "recovery"),
    [("link:0,0,0:+x", "reroute"), ("chip:1,1,0", "reconfigure"), ("chip:1,1,0", "standby")],
)
def test_a_live_fault_among_long_calls(fault, recovery):
    def run(operate):
        with Slice("2x2x2", quiet=True, name="long", processes=2, recovery=recovery) as pod:
            mesh = pod.mesh((8,), ("x",))

            def mix(x):
                for _ in range(6):
                    rows = jax.lax.with_sharding_constraint(x, NamedSharding(mesh, P("x")))
                    x = jnp.sin(rows @ x)
                return x

            whole = NamedSharding(mesh, P())
            step = pod.jit(mix, in_shardings=whole, out_shardings=whole, donate_argnums=0)
            x = np.random.default_rng(0).standard_normal((768, 768), np.float32)
            for _ in range(4):
                x = step(x)
            operate()
            return np.asarray(step(x)).tobytes(), [it[0] for it in kinds(pod.report())]

    order = [BIN / "podctl", "--job", "long", "fail", fault]
    found = run(lambda: subprocess.run(order, check=True, timeout=30))
    assert found == (run(lambda: None)[0], [recovery])


def test_rewiring():
    with Slice("4x4x8", quiet=True, processes=2, rewires=["4x4x8-twisted@step=3"]) as pod:
        triple = pod.jit(lambda x: x * 3)
        x = 1
        for _ in range(6):
            x = triple(x)
        assert (x, pod.report()["slice"]) == (3**6, "4x4x8-twisted")


def test_a_job_that_cannot_recover_says_why():
    with pytest.raises(JobFailure, match="Rerouting cannot mend"):
        train(processes=2, faults=["chip:0,0,0@t=100us"], recovery="reroute", checkpoint_every=None)


def test_the_chips_end_with_a_script_that_is_killed(tmp_path):
    script = (
        "import podemu, sys\n"
        "pod = podemu.Slice('1x1x2', quiet=True)\n"
        "print(pod.jit(lambda x: x + 1)(1), flush=True)\n"
        "sys.stdin.read()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path)},
    ) as python:
        assert python.stdout.readline() == b"2\n"
        started = psutil.Process(python.pid).children(recursive=True)
        python.send_signal(signal.SIGKILL)
    assert len(started) >= 3
    end = time.monotonic() + 20
    while any(map(is_alive, started)):
        assert time.monotonic() < end
        time.sleep(0.05)
    assert not list(Path(os.environ["PODEMU_HOME"]).rglob("orders"))


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
