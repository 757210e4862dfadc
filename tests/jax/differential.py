"""Runs a function in JAX and, through its HLO text, in podemu."""

import itertools
import json
import os
import shlex
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

BIN = Path(os.environ.get("PODEMU_BIN", Path(__file__).parents[2] / "build" / "bin"))
# Relative to each element, and to the largest of its array.
TOLERANCE = {"float64": 1e-12, "float32": 4e-6, "float16": 2e-3, "bfloat16": 2e-2}


def numbers(shape, dtype="float32", seed=0, low=-2, high=2):
    random = np.random.default_rng(seed)
    if jnp.issubdtype(dtype, jnp.floating):
        return random.uniform(low, high, shape).astype(jnp.dtype(dtype))
    return random.integers(low, high + 1, shape).astype(dtype)


def assert_agree(found, expected, slack, name):
    expected = np.asarray(expected)
    assert found.shape == expected.shape, name
    assert found.dtype == ("float32" if expected.dtype == jnp.bfloat16 else expected.dtype), name
    tolerance = TOLERANCE.get(expected.dtype.name, 0) * slack
    if tolerance == 0:
        np.testing.assert_array_equal(found, expected.astype(found.dtype), err_msg=name)
        return
    expected = expected.astype("float64")
    usual = np.median(np.abs(expected[np.isfinite(expected)].tolist() or 0))
    np.testing.assert_allclose(found, expected, tolerance, tolerance * usual, err_msg=name)


class Podemu:
    def __init__(self, folder):
        self.folder = folder
        self.count = itertools.count()

    def command(self, line, status=0):
        done = subprocess.run(
            [BIN / "podemu", *shlex.split(line)],
            env={**os.environ, "PODEMU_HOME": str(self.folder / "home")},
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == status, f"{line}\n{done.stderr}"
        return done

    def json(self, line):
        return json.loads(self.command(f"{line} --json").stdout)

    def export(self, function, *arguments, **options):
        """The compiled function, and the file with its program for one chip."""
        folder = self.folder / f"dump{next(self.count)}"
        lowered = jax.jit(function, keep_unused=True, **options).lower(*arguments)
        dump = {
            "xla_dump_to": str(folder),
            "xla_dump_hlo_pass_re": "spmd-partitioning",
            "xla_dump_large_constants": True,
        }
        is_sharded = "in_shardings" in options
        compiled = lowered.compile(compiler_options=dump if is_sharded else None)
        if is_sharded:
            return compiled, next(folder.glob("*after_spmd-partitioning*"))
        folder.with_suffix(".hlo").write_text(lowered.as_text("hlo"))
        return compiled, folder.with_suffix(".hlo")

    def inputs(self, arguments):
        files = []
        for array in jax.tree.leaves(arguments):
            files.append(self.folder / f"in{next(self.count)}.npy")
            np.save(files[-1], np.asarray(array))
        return " ".join(f"--input {file}" for file in files)

    def results(self, line):
        folder = self.folder / f"out{next(self.count)}"
        report = self.json(f"run {line} --output {folder}")
        return report, [np.load(folder / f"{i}.npy") for i in range(len(os.listdir(folder)))]

    def agrees(self, function, *arguments, slack=1, flags="", **options):
        """A slack of 0 asks for the same bits. Gives the report."""
        compiled, file = self.export(function, *arguments, **options)
        line = f"{file} {self.inputs(arguments)} --precision highest --processes 1 {flags}"
        report, found = self.results(line)
        expected = jax.tree.leaves_with_path(compiled(*arguments))
        for ours, (path, theirs) in zip(found, expected, strict=True):
            assert_agree(ours, theirs, slack, jax.tree_util.keystr(path))
        return report
