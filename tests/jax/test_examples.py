"""The examples, run as users run them."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from differential import BIN

from podemu import Slice

EXAMPLES = Path(__file__).parents[2] / "examples" / "jax"


def run(folder, *arguments, **variables):
    """With as many devices as podemu gives JAX."""
    env = {**os.environ, "XLA_FLAGS": "", **variables}
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def losses(done):
    assert done.returncode == 0, done.stderr
    return [float(it) for it in re.findall(r"^loss (\S+)$", done.stdout, re.MULTILINE)]


@pytest.mark.parametrize(
    "line",
    [
        "gpt.py --width 64 --tensor 2 --steps 40 --fault link:0,0,0:+y@step=3",
        "experts.py",
        "pipeline.py",
        "recommender.py",
    ],
)
def test_it_learns(tmp_path, line):
    name, *flags = line.split()
    found = losses(run(tmp_path, EXAMPLES / name, *flags))
    assert found[-1] < 0.7 * found[0]


def test_the_convnet_is_a_plain_flax_script_but_for_three_lines(tmp_path):
    lines = (EXAMPLES / "convnet.py").read_text().splitlines()
    assert sum("# podemu" in line for line in lines) == 3
    plain = [line.replace("@pod.jit  # podemu", "@jax.jit  #") for line in lines]
    (tmp_path / "plain.py").write_text("\n".join(it for it in plain if "# podemu" not in it))
    theirs = run(tmp_path, "plain.py", JAX_NUM_CPU_DEVICES="8")
    ours = run(tmp_path, EXAMPLES / "convnet.py")
    # The MXU rounds to bf16, so the two drift apart.
    assert losses(ours)[:3] == pytest.approx(losses(theirs)[:3], rel=0.01)
    assert len(losses(ours)) == len(losses(theirs)) == 20
    assert float(ours.stdout.rpartition("accuracy ")[2]) > 0.9


@pytest.mark.parametrize("tensor", [1, 2])
def test_the_gpt_takes_as_long_as_the_built_in_one(podemu, tensor):
    gpt = runpy.run_path(EXAMPLES / "gpt.py")
    pod = Slice("2x2x2")
    step = gpt["jitted_step"](pod.jit, pod.mesh((-1, tensor), ("fsdp", "tensor")))
    ours = pod.predict(step, gpt["first_state"](256), next(gpt["batches"]()))
    built_in = podemu.json(f"predict transformer --d-model 256 --mesh fsdp=-1,tensor={tensor}")
    assert ours["step_seconds"] == pytest.approx(built_in["step_seconds"], rel=0.05)


def test_the_gpt_starts_from_chance_and_sends_what_the_built_in_one_does(podemu):
    gpt = runpy.run_path(EXAMPLES / "gpt.py")
    with Slice("2x2x2", processes=1, quiet=True) as pod:
        step = gpt["jitted_step"](pod.jit, pod.mesh((8, 1), ("fsdp", "tensor")))
        assert step(gpt["first_state"](64), next(gpt["batches"]()))[1] > 5
    built_in = podemu.json("predict transformer --d-model 64 --steps 1")
    assert pod.report()["link_bytes_total"] == pytest.approx(built_in["link_bytes_total"], rel=0.1)


def test_the_package_finds_its_own_program(tmp_path):
    script = "import podemu; print(podemu.Slice('1x1x2', quiet=True).jit(lambda x: x + 1)(1))"
    assert run(tmp_path, "-c", script, PODEMU_BIN="").stdout == "2\n"


def test_the_persistent_cache_of_jax_does_no_harm(tmp_path):
    script = """
import podemu, jax, numpy
pod = podemu.Slice("1x1x2", quiet=True, processes=1)
x = jax.device_put(numpy.ones(4), jax.NamedSharding(pod.mesh((2,), ("x",)), jax.P("x")))
print(jax.jit(jax.numpy.sum)(x), pod.jit(jax.numpy.sum)(x))
"""
    cache = {"JAX_COMPILATION_CACHE_DIR": "kept", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    for _ in range(2):
        assert run(tmp_path, "-c", script, **cache).stdout == "4.0 4.0\n"
    assert any((tmp_path / "kept").iterdir())


def test_a_missing_library_is_named(tmp_path):
    program = (BIN / "podemu").read_bytes()
    (tmp_path / "podemu").write_bytes(program.replace(b"libdnnl.so", b"libgone.so"))
    shutil.copymode(BIN / "podemu", tmp_path / "podemu")
    done = run(tmp_path, "-c", "import podemu; podemu.Slice()", PODEMU_BIN=str(tmp_path))
    assert re.search("JobFailure: .*libgone.so.*Install that library", done.stderr)
