"""A slice of an emulated pod."""

import contextlib
import functools
import json
import math
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from podemu import _private
from podemu._array import Array
from podemu._chips import Program
from podemu._command import BadInput, JobFailure, as_flags, output_of
from podemu._embeddings import Embeddings, Table
from podemu._export import export, lower, mesh_axes_of, partitions_of
from podemu._function import Function, outline, tracing_for_chips
from podemu._session import Session

# JAX gives each CPU device threads of its own, and cannot compile for 2,048.
MOST_DEVICES = 1024
DEVICES_BESIDE_A_LARGER_SLICE = 64
# It bounds the log of inputs that a job keeps in order to go back.
USUAL_CHECKPOINT_INTERVAL = 1000


class Report(dict[str, Any]):
    """The keys of `podemu run --json`. It prints as the report for people does."""

    def __init__(self, as_json: str, as_text: str) -> None:
        super().__init__(json.loads(as_json))
        self._text = as_text

    def __str__(self) -> str:
        return self._text.rstrip()


def _ask_jax_for(devices: int) -> None:
    is_chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not is_chosen and jax.config.values["jax_num_cpu_devices"] < devices:
        with contextlib.suppress(RuntimeError):  # It has started.
            jax.config.update("jax_num_cpu_devices", devices)


def _outline_on(mesh: AbstractMesh | None, leaf: Any) -> Any:
    """With a mesh, an array that has no sharding is replicated on it."""
    if mesh is not None and hasattr(leaf, "shape") and getattr(leaf, "sharding", None) is None:
        return outline(leaf).update(sharding=NamedSharding(mesh, PartitionSpec()))
    return outline(leaf) if isinstance(leaf, Array) else leaf


class Slice:
    """Chips such as "4x4x4" or "v4-128", which start when something first runs on them.

    Keywords are the flags of `podemu run`, with lists for `faults`, `heals`, `rewires` and
    `events`. Each call of a function is a step, unless `marks_steps` leaves that to `end_step`.
    """

    def __init__(self, shape: str = "2x2x2", *, marks_steps: bool = False, **flags: Any) -> None:
        if "steps" in flags:
            raise BadInput("a slice takes no `steps`; it runs for as long as the script calls it")
        self.shape = shape
        self._marks_steps = marks_steps
        self._wiring = as_flags({"slice": shape, "wiring": flags.get("wiring")})
        self._flags = as_flags(
            {"slice": shape, "checkpoint_every": USUAL_CHECKPOINT_INTERVAL, **flags}
        )
        self.chips: int = json.loads(self._predict("driven", "--json"))["chips"]
        self._session = Session(self._flags, marks_steps)
        self._abstract_meshes: dict[Any, AbstractMesh] = {}
        self._last_report: Report | None = None
        _ask_jax_for(self.chips if self.chips <= MOST_DEVICES else DEVICES_BESIDE_A_LARGER_SLICE)

    def mesh(self, shape: Sequence[int], names: Sequence[str], **options: Any) -> Any:
        """A `jax.sharding.Mesh` whose axes lie along the torus; one size may be -1.

        If JAX has too few devices it is an `AbstractMesh`, which serves `predict` alone.
        """
        if len(shape) != len(names):
            raise BadInput(f"the mesh has {len(shape)} sizes and {len(names)} names")
        chips = self._chips_of(shape)
        shape = np.reshape(chips, shape).shape
        devices = jax.devices("cpu")
        if len(devices) >= self.chips:
            return Mesh(np.array(devices)[chips].reshape(shape), tuple(names), **options)
        mesh = AbstractMesh(shape, tuple(names), **options)
        self._abstract_meshes[mesh.shape_tuple] = mesh
        return mesh

    def jit(self, function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """Like `jax.jit`, for a function that runs on these chips."""
        if function is None:
            return functools.partial(self.jit, **options)
        return Function(self._session, function, options)

    def embeddings(
        self,
        tables: Sequence[Table],
        batch: int,
        mesh: Mesh,
        *,
        optimizer: str = "sgd",
        unit: str = "sparsecore",
        seed: int = 0,
    ) -> Embeddings:
        """Tables on the SparseCores, for batches whose samples are spread over all of the mesh."""
        return Embeddings(
            self._session, tables, batch, mesh, optimizer=optimizer, unit=unit, seed=seed
        )

    def end_step(self) -> None:
        if not self._marks_steps:
            raise BadInput("each call is a step already; make the Slice with marks_steps=True")
        self._session.chips().call(Program(), [], ends_step=True)

    def predict(self, function: Any, /, *arguments: Any, **keywords: Any) -> Report:
        """The report of one call, from the arguments' shapes and shardings alone."""
        jitted = function if hasattr(function, "trace") else jax.jit(function, keep_unused=True)

        def lowered_on(mesh: AbstractMesh | None) -> Any:
            given = jax.tree.map(functools.partial(_outline_on, mesh), (arguments, keywords))
            with tracing_for_chips():
                return lower(jitted.trace(*given[0], **given[1]))

        lowered = lowered_on(None)
        axes = mesh_axes_of(lowered)
        # JAX counts the devices of an abstract mesh only if an argument or a result is on it.
        if partitions_of(lowered) < math.prod(axes.values()):
            lowered = lowered_on(self._abstract_meshes.get(tuple(axes.items())))
        is_abstract = partitions_of(lowered) > len(_private.devices_of(lowered)) and axes
        chips = self._chips_of(list(axes.values())) if is_abstract else None
        with tempfile.TemporaryDirectory(prefix="podemu-") as folder:
            exported = export(lowered, Path(folder), chips)
            devices = as_flags({"devices": ",".join(map(str, exported.chips)) or None})
            as_json = Path(folder, "report.json")
            text = self._predict(str(exported.file), *devices, f"--json-file={as_json}")
            return Report(as_json.read_text("utf-8"), text)

    def report(self) -> Report:
        """Of all calls so far, once they have ended."""
        if self._last_report is not None:
            return self._last_report
        if self._session.started is None:
            raise BadInput("nothing has run on this slice; call a function that its `jit` has made")
        reports = self._session.started.ask("Report")
        return Report(reports.json, reports.text)

    def close(self) -> None:
        """Waits for all calls, fetches the arrays that are still in use, and ends the chips."""
        try:
            if self._session.started is not None and self._session.started.job.is_open:
                self._last_report = self.report()
                self._session.fetch_results()
        finally:
            self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        # The script may still want to save its state, and its own error is the one to see.
        with contextlib.suppress(*([] if kind is None else [JobFailure])):
            self.close()

    def _predict(self, *arguments: str) -> str:
        return output_of("predict", *arguments, *self._flags, "--steps=1")

    def _chips_of(self, shape: Sequence[int]) -> list[int]:
        axes = ",".join(f"axis{number}={size}" for number, size in enumerate(shape))
        return [int(chip) for chip in output_of("layout", *self._wiring, f"--mesh={axes}").split()]
