"""Times JAX's programs in podemu, beside JAX itself on the CPU."""

import functools
import itertools
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from common import peer_seconds, podemu, verdict
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec

from podemu import Slice

STEPS = 9


def against_jax(width: int) -> bool:
    command = sys.executable, Path(__file__).with_name("jax_transformer.py"), 8, width, 16
    peer = peer_seconds(*command, "bfloat16", 5)
    ours, packed = (peer_seconds(*command, "bfloat16", 5, processes) for processes in (8, 1))
    times = "  ".join(
        f"{who} {seconds * 1e3:5.0f} ({peer / seconds:.1f}x)"
        for who, seconds in (("8 processes", ours), ("one", packed))
    )
    print(f"  width {width:<5} JAX {peer * 1e3:5.0f}  {times}{verdict(peer >= 2 * ours)}")
    return peer >= 2 * ours


def against_built_in(width: int, tensor: int) -> bool:
    gpt = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "jax" / "gpt.py"))
    pod = Slice("2x2x2")
    step = gpt["jitted_step"](pod.jit, pod.mesh((-1, tensor), ("fsdp", "tensor")))
    ours = pod.predict(step, gpt["first_state"](width), next(gpt["batches"]()))
    built_in = podemu(f"predict transformer --d-model {width} --mesh fsdp=-1,tensor={tensor}")
    gap = ours["step_seconds"] / built_in["step_seconds"] - 1
    print(f"  width {width:<5} tensor={tensor}  {gap:+.1%}{verdict(abs(gap) <= 0.05)}")
    return bool(abs(gap) <= 0.05)


def median_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(STEPS):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:])


def driving(label: str, jit: Any, mesh: Any) -> None:
    rows = NamedSharding(mesh, PartitionSpec("x"))
    add = jit(lambda tree: jax.tree.map(lambda x: x + 1, tree), in_shardings=rows, donate_argnums=0)

    def calls(arrays: int, waits: bool) -> float:
        state = add([np.zeros(8, np.float32) for _ in range(arrays)])

        def hundred() -> None:
            nonlocal state
            for _ in range(100):
                state = add(state)
                if waits:
                    np.asarray(state[0])
            jax.block_until_ready(state[0])

        return median_seconds(hundred) / 100

    large = np.ones(16 << 20, np.float32)
    times = [calls(1, False), calls(1, True), calls(100, False)]
    times.append(median_seconds(lambda: np.asarray(add(large))))
    print(f"  {label:12}" + "".join(f"{seconds * 1e3:9.2f}" for seconds in times), flush=True)


def with_gradients(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays: jax.grad(lambda given: (function(*given) ** 2).sum())(arrays)


def ops() -> dict[str, tuple[Any, ...]]:
    random = np.random.default_rng(0)

    def floats(*shape: int) -> Any:
        return random.standard_normal(shape, np.float32)

    x, image, rows = (
        floats(1024, 2048),
        floats(16, 56, 56, 64),
        random.integers(0, 1024, 4096, "int32"),
    )
    convolve = functools.partial(
        lax.conv_general_dilated,
        window_strides=(1, 1),
        padding="SAME",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    return {
        "softmax": (jax.nn.softmax, x),
        "exact gelu": (lambda x: jax.nn.gelu(x, approximate=False), x),
        "sine and cosine": (lambda x: jnp.sin(x) + jnp.cos(x), x),
        "power": (lambda x: abs(x) ** x, x),
        "integer division": (lambda x: (x * 1000).astype("int32") // 7, x),
        "to int8": (lambda x: jnp.round(x * 30).astype("int8"), x),
        "transpose": (lambda x: x.T + 1, x),
        "sum of 8": (lambda x: x.reshape(-1, 8).sum(1), x),
        "argmax": (lambda x: x.argmax(1), x),
        "cumsum": (lambda x: x.cumsum(1), x),
        "sort": (lambda x: jnp.sort(x[:256]), x),
        "top-k": (lambda x: lax.top_k(x, 8), x),
        "gather rows": (lambda x, rows: x[rows], x, rows),
        "gather elements": (lambda x, rows: x[:, rows[:1024]], x, rows),
        "scatter rows": (lambda x, rows: x.at[rows[:1024]].add(x), x, rows),
        "histogram": (lambda x: jnp.bincount((x.ravel() * 99).astype("int32"), length=999), x),
        "random normal": (lambda x: x + jax.random.normal(jax.random.key(0), x.shape), x),
        "3x3 convolution": (with_gradients(convolve), image, floats(3, 3, 64, 64)),
        "depthwise": (
            with_gradients(functools.partial(convolve, feature_group_count=64)),
            image[:4],
            floats(3, 3, 1, 64),
        ),
        "max pool": (
            with_gradients(
                lambda x: lax.reduce_window(
                    x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"
                )
            ),
            image,
        ),
        "long scan": (
            lambda x: lax.scan(
                lambda s, row: (jnp.tanh(s + row), s.sum()), x[0, :32], x.reshape(-1, 32)[:20000]
            ),
            x,
        ),
    }


def op(name: str, folder: Path, function: Any, *arrays: Any) -> None:
    lowered = jax.jit(function).lower(*arrays)
    (folder / "op.hlo").write_text(lowered.as_text("hlo"))
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
    compiled, placed = lowered.compile(), jax.device_put(arrays)
    peer = median_seconds(lambda: jax.block_until_ready(compiled(*placed)))
    inputs = " ".join(f"--input {folder}/{number}.npy" for number in range(len(arrays)))
    report = podemu(f"run {folder}/op.hlo {inputs} --steps {STEPS} --precision highest")
    ours = report["host_step_seconds"]
    print(
        f"  {name:18} JAX {peer * 1e3:7.2f}  podemu {ours * 1e3:7.2f}  {peer / ours:5.2f}x",
        flush=True,
    )


def goals() -> bool:
    jax.config.update("jax_num_cpu_devices", 8)
    with tempfile.TemporaryDirectory() as name:
        print("JAX's ops on one chip, in f32, ms")
        for label, case in ops().items():
            op(label, Path(name), *case)
    print("JAX's transformer in bf16 on 8 chips, through pod.jit, ms (goal: twice as fast)")
    met = [against_jax(width) for width in (256, 512, 1024)]
    print("emulated step of the GPT example (goal: within 5% of the built-in transformer's)")
    met += [against_built_in(*case) for case in itertools.product((256, 1024), (1, 2))]
    print("ms a call on 8 chips: of one array, fetched too, of 100 arrays; 64 MiB there and back")
    for processes in (8, 1):
        with Slice("2x2x2", processes=processes, quiet=True) as pod:
            mesh = pod.mesh((8,), ("x",))
            driving(f"{processes} process(es)", pod.jit, mesh)
    driving("JAX", jax.jit, mesh)
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if goals() else 1)
