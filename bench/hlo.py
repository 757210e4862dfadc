"""Times JAX's programs in podemu, from their HLO, beside JAX itself on the CPU."""

import functools
import itertools
import statistics
import subprocess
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

STEPS = 9


def against_jax(width: int, folder: Path) -> bool:
    script = Path(__file__).with_name("jax_transformer.py")
    peer = peer_seconds(sys.executable, script, 8, width, 16, "bfloat16", 5, folder)
    program = next(folder.glob("*after_spmd-partitioning*"))
    ours = podemu(f"run {program} --steps {STEPS}")["host_step_seconds"]
    is_met = bool(peer >= 2 * ours)
    times = f"JAX {peer * 1e3:5.0f}  podemu {ours * 1e3:5.0f}"
    print(f"  width {width:<5} {times}  {peer / ours:.1f}x{verdict(is_met)}")
    return is_met


def against_built_in(width: int, tensor: int, folder: Path) -> bool:
    example = Path(__file__).parents[1] / "examples" / "jax" / "gpt.py"
    flags = f"--width {width} --fsdp {8 // tensor} --tensor {tensor} --folder {folder}"
    subprocess.run([sys.executable, example, *flags.split()], check=True)
    built_in = podemu(f"predict transformer --d-model {width} --mesh fsdp=-1,tensor={tensor}")
    gap = podemu(f"predict {folder}/job.yaml")["step_seconds"] / built_in["step_seconds"] - 1
    print(f"  width {width:<5} tensor={tensor}  {gap:+.1%}{verdict(abs(gap) <= 0.05)}")
    return bool(abs(gap) <= 0.05)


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
    seconds = []
    for _ in range(STEPS):
        started = time.perf_counter()
        jax.block_until_ready(compiled(*placed))
        seconds.append(time.perf_counter() - started)
    inputs = " ".join(f"--input {folder}/{number}.npy" for number in range(len(arrays)))
    report = podemu(f"run {folder}/op.hlo {inputs} --steps {STEPS} --precision highest")
    peer, ours = statistics.median(seconds), report["host_step_seconds"]
    print(
        f"  {name:18} JAX {peer * 1e3:7.2f}  podemu {ours * 1e3:7.2f}  {peer / ours:5.2f}x",
        flush=True,
    )


def goals() -> bool:
    with tempfile.TemporaryDirectory() as name:
        print("JAX's ops on one chip, in f32, ms")
        for label, case in ops().items():
            op(label, Path(name), *case)
        print("JAX's transformer in bf16 on 8 chips, ms (goal: twice as fast)")
        met = [against_jax(width, Path(name, str(width))) for width in (256, 512, 1024)]
        print("emulated step of the GPT example (goal: within 5% of the built-in transformer's)")
        for width, tensor in itertools.product((256, 1024), (1, 2)):
            met.append(against_built_in(width, tensor, Path(name, f"{width}-{tensor}")))
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if goals() else 1)
