"""Embedding tables on the SparseCores."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from numpy.typing import NDArray

from podemu._array import Array
from podemu._chips import Buffer, Input, Program
from podemu._command import BadInput
from podemu._export import chips_of
from podemu._interrupts import held_back
from podemu._session import Session

PADDING = -1
_numbers = itertools.count(1)


@dataclasses.dataclass(frozen=True)
class Table:
    """`ids_per_sample` sets aside room, which all of a chip's samples and tables share."""

    name: str
    rows: int
    width: int
    ids_per_sample: int = 1
    combiner: str = "sum"
    sharding: str = "auto"
    deviation: float = 0.05


def _ragged(bags: Any, samples: int, what: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """All entries in a row, and how many each sample has."""
    if len(bags) != samples:
        raise BadInput(f"{what} are for {len(bags)} samples, and the batch has {samples}")
    if hasattr(bags, "shape") and bags.dtype != object:
        entries = np.asarray(bags).reshape(-1)
        return entries, np.full(samples, len(entries) // samples)
    rows = [np.reshape(bag, -1) for bag in bags]
    filled = [row for row in rows if len(row)] or [np.zeros(0, int)]
    return np.concatenate(filled), np.array([len(row) for row in rows])


class Embeddings:
    """Tables that are looked up and updated together. `Slice.embeddings` makes them.

    Ids and weights are given by the table's name, with a bag for each sample: as lists of any
    lengths, or as the rows of an array, in which the id -1 is padding.
    """

    def __init__(
        self, session: Session, tables: Sequence[Table], batch: int, mesh: Any, **settings: Any
    ) -> None:
        if batch < 1 or batch % mesh.size != 0:
            raise BadInput(f"the batch must be a multiple of the {mesh.size} chips, not {batch}")
        self.tables = tuple(tables)
        self.batch = batch
        self.sharding = NamedSharding(mesh, PartitionSpec(mesh.axis_names))
        self._session = session
        self._chips = chips_of(mesh.devices.flat)
        self._request = {
            "name": f"embeddings {next(_numbers)}",
            "samples": batch // mesh.size,
            "tables": [dataclasses.asdict(table) for table in tables],
            **settings,
        }
        self._programs: dict[tuple[str, bool], Program] = {}
        shape = batch, sum(table.width for table in tables)
        self._pooled = jax.typeof(jax.ShapeDtypeStruct(shape, np.float32, sharding=self.sharding))
        self._updates = 0
        self._rows = self._call("CREATE", False, [])

    def lookup(self, ids: Mapping[str, Any], weights: Mapping[str, Any] | None = None) -> Array:
        """A row for each sample, with the tables' vectors side by side."""
        bags = self._bags(ids, weights)
        pooled = self._call("LOOKUP", weights is not None, [self._rows, *bags])
        return self._session.watched(Array(pooled, self._pooled, self.sharding, committed=True))

    def update(
        self,
        ids: Mapping[str, Any],
        gradient: Any,
        rate: float,
        weights: Mapping[str, Any] | None = None,
    ) -> None:
        """`gradient` is with respect to the result of the lookup of the same bags."""
        if (gradient.shape, gradient.dtype) != (self._pooled.shape, self._pooled.dtype):
            raise BadInput(f"the gradient must be {self._pooled}, not {jax.typeof(gradient)}")
        scalars = [Input(np.asarray(x, np.float32)) for x in (float(rate), self._updates + 1)]
        arguments = [self._rows, *self._bags(ids, weights), gradient, *scalars]
        with held_back():
            self._rows = self._call("UPDATE", weights is not None, arguments)
            self._updates += 1

    def _call(self, kind: str, is_weighted: bool, arguments: list[Any]) -> Buffer:
        if (kind, is_weighted) not in self._programs:
            self._programs[kind, is_weighted] = self._session.chips().load(
                f"{kind.lower()} of {self._request['name']}",
                self._chips,
                table_work={**self._request, "kind": kind, "is_weighted": is_weighted},
            )
        self._session.chips().await_room()
        return self._session.call(
            self._programs[kind, is_weighted], arguments, [False] * len(arguments)
        )[0]

    def _bags(self, ids: Mapping[str, Any], weights: Mapping[str, Any] | None) -> list[Input]:
        """As the chips take them: for each, its entries table by table, and where each bag ends."""
        names = [table.name for table in self.tables]
        if set(ids) != set(names) or not set(weights or {}) <= set(names):
            raise BadInput(f"ids are needed for just the tables {names}, and weights for no others")
        chips = len(self._chips)
        room = self.batch // chips * sum(table.ids_per_sample for table in self.tables)
        parts = [self._entries(name, ids[name], (weights or {}).get(name)) for name in names]
        counts = np.stack([part[2].reshape(chips, -1) for part in parts], 1)
        ends = counts.reshape(chips, -1).cumsum(1)
        if ends.max() > room:
            raise BadInput(
                f"a chip's samples have {ends.max()} ids, and there is room for {room}; "
                "raise the tables' ids_per_sample"
            )
        packed = np.zeros((chips, room), np.int64), np.zeros((chips, room), np.float32)
        totals = counts.sum(2)
        for part, sizes, starts in zip(parts, totals.T, (totals.cumsum(1) - totals).T, strict=True):
            shifts = np.arange(chips) * room + starts - (sizes.cumsum() - sizes)
            places = np.arange(sizes.sum()) + shifts.repeat(sizes)
            packed[0].reshape(-1)[places] = part[0]
            packed[1].reshape(-1)[places] = part[1]
        offsets = np.pad(ends, ((0, 0), (1, 0))).astype(np.int32)
        return [Input(packed[0]), Input(offsets), *([] if weights is None else [Input(packed[1])])]

    def _entries(self, name: str, ids: Any, weights: Any) -> tuple[Any, Any, Any]:
        """A table's ids and weights without the padding, and how many each sample has."""
        entries, counts = _ragged(ids, self.batch, f"the ids of '{name}'")
        if entries.dtype.kind not in "iu":
            raise BadInput(f"the ids of '{name}' must be integers, not {entries.dtype}")
        is_real = entries != PADDING
        shares: Any = 1
        if weights is not None:
            shares, sizes = _ragged(weights, self.batch, f"the weights of '{name}'")
            if not np.array_equal(sizes, counts):
                raise BadInput(f"'{name}' needs a weight for each id")
            shares = shares[is_real]
        samples = np.arange(self.batch).repeat(counts)[is_real]
        return entries[is_real], shares, np.bincount(samples, minlength=self.batch)
