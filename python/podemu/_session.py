"""Brings the arguments of calls to a slice's chips, which it starts when they are first needed."""

import contextlib
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from podemu._array import Array
from podemu._chips import Buffer, Chips, Input, Program
from podemu._command import BadInput, JobFailure


def _values(leaf: Any) -> Any:
    return np.asarray(leaf, jax.typeof(leaf).dtype)


class Session:
    def __init__(self, flags: Sequence[str], marks_steps: bool) -> None:
        self.started: Chips | None = None
        self._flags = flags
        self._marks_steps = marks_steps
        self._is_closed = False
        self._lock = threading.Lock()
        self._results: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()
        # For each array from elsewhere that was an argument, by its id: its buffers, by layout.
        self._copies: dict[int, dict[int, Buffer]] = {}

    def chips(self) -> Chips:
        with self._lock:
            if self._is_closed:
                raise JobFailure("the slice is closed; make a new one")
            if self.started is None:
                self.started = Chips(self._flags)
            return self.started

    def call(
        self,
        program: Program,
        leaves: Sequence[Any],
        donated: Sequence[bool],
        is_whole: bool = True,
    ) -> list[Buffer]:
        """Only a whole function's call can be a step."""
        chips = self.chips()
        arguments = [
            self._argument(*how) for how in zip(leaves, program.parameters, donated, strict=True)
        ]
        made = iter(chips.call(program, arguments, is_whole and not self._marks_steps))
        for leaf, argument, is_donated in zip(leaves, arguments, donated, strict=True):
            if isinstance(argument, Input) and argument.is_kept:
                buffer = next(made)
                self._copies[id(leaf)][buffer.layout] = buffer
            if is_donated and isinstance(leaf, Array):
                leaf.delete()
        return list(made)

    def watched(self, result: Array) -> Array:
        self._results[id(result)] = result
        return result

    def fetch_results(self) -> None:
        for result in list(self._results.values()):
            with contextlib.suppress(BadInput):  # It was donated.
                result.values()

    def close(self) -> None:
        self._is_closed = True
        if self.started is not None:
            self.started.job.close()

    def _argument(self, leaf: Any, layout: int, is_donated: bool) -> Buffer | Input:
        if isinstance(leaf, Buffer | Input):
            return leaf
        own = leaf.buffer if isinstance(leaf, Array) else None
        if own is not None and own.chips is self.started and own.layout == layout:
            return own
        if is_donated or not isinstance(leaf, jax.Array) or leaf.is_deleted():
            return Input(_values(leaf))
        # JAX's arrays never change, so one that comes a second time is kept on the chips.
        if id(leaf) not in self._copies:
            self._copies[id(leaf)] = {}
            weakref.finalize(leaf, self._copies.pop, id(leaf))
            return Input(_values(leaf))
        return self._copies[id(leaf)].get(layout) or Input(_values(leaf), is_kept=True)
