"""From a traced function to the HLO text of one chip's program."""

import dataclasses
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from podemu import _private
from podemu._command import JobFailure

# Only the partitioner's output is of use, so the CPU's own code is made as quickly as it can be.
COMPILER_OPTIONS = {
    "xla_dump_hlo_pass_re": "spmd-partitioning",
    "xla_dump_large_constants": True,
    "xla_backend_optimization_level": 0,
}


@dataclasses.dataclass
class Exported:
    file: Path
    chips: Sequence[int]  # By device. Empty if every chip runs a copy.
    result_shardings: Sequence[Any]  # Then this is empty too.


def chips_of(devices: Iterable[Any]) -> list[int]:
    """The device with the lowest id is chip 0, and so on."""
    return [int(rank) for rank in np.argsort(np.argsort([device.id for device in devices]))]


def lower(traced: Any) -> Any:
    return traced.lower(lowering_platforms=("cpu",))


def partitions_of(lowered: Any) -> int:
    return int(lowered.compiler_ir().operation.attributes["mhlo.num_partitions"].value)


def mesh_axes_of(lowered: Any) -> dict[str, int]:
    """Of the first mesh that it uses, if any."""
    for op in lowered.compiler_ir().body.operations:
        if op.operation.name == "sdy.mesh":
            axes = re.findall(r'"([^"]*)"=(\d+)', str(op.attributes["mesh"]))
            if axes:
                return {name: int(size) for name, size in axes}
    return {}


def export(lowered: Any, within: Path, abstract_chips: Sequence[int] | None = None) -> Exported:
    """`abstract_chips` are for a function whose mesh has no devices."""
    folder = Path(tempfile.mkdtemp(dir=within))
    devices = partitions_of(lowered)
    if devices == 1:
        file = folder / "function.hlo"
        file.write_text(lowered.as_text("hlo", debug_info=True), "utf-8")
        return Exported(file, [], [])

    stand_ins = None if abstract_chips is None else (jax.devices("cpu")[0],) * devices
    options = {**COMPILER_OPTIONS, "xla_dump_to": str(folder)}
    # One that came from JAX's persistent cache would not be dumped.
    with _private.without_storing_programs():
        compiled = lowered.compile(options, device_assignment=stand_ins)
    files = list(folder.glob("*after_spmd-partitioning*"))
    if not files:
        raise JobFailure(
            f"JAX {jax.__version__} wrote no program for one chip; try another release"
        )
    if abstract_chips is not None:
        return Exported(files[0], abstract_chips, [])
    chips = chips_of(_private.devices_of(lowered))
    return Exported(files[0], chips, jax.tree.leaves(compiled.output_shardings))
