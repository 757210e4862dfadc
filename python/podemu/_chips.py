"""Functions, calls and arrays on a slice's chips, by the numbers that chips.proto gives them."""

import collections
import dataclasses
import itertools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from podemu._command import BadInput
from podemu._job import Job

PIECE = 1 << 20
INPUT, KEPT_INPUT = 0, -1


@dataclasses.dataclass(frozen=True)
class Program:
    number: int = 0
    parameters: Sequence[int] = ()  # Their layouts.
    results: Sequence[int] = ()


@dataclasses.dataclass(eq=False)
class Buffer:
    """An array on the chips, which is freed with this."""

    chips: "Chips"
    number: int
    layout: int

    def __del__(self) -> None:
        self.chips.garbage.append(self.number)


@dataclasses.dataclass
class Input:
    value: NDArray[Any]
    is_kept: bool = False


@dataclasses.dataclass
class _Call:
    program: Program
    arguments: Sequence[Buffer | Input]
    frees: list[int]
    ends_step: bool


def _pieces(inputs: Sequence[Input]) -> Iterator[bytes]:
    """All but the last are full, and that may be empty."""
    parts: list[Any] = []
    room = PIECE
    for given in inputs:
        rest = np.ascontiguousarray(given.value).reshape(-1).view(np.uint8)
        while len(rest) >= room:
            yield b"".join([*parts, rest[:room].data])
            parts, rest, room = [], rest[room:], PIECE
        parts.append(rest.data)
        room -= len(rest)
    yield b"".join(parts)


class Chips:
    def __init__(self, flags: Sequence[str]) -> None:
        self.job = Job(flags)
        self.garbage: collections.deque[int] = collections.deque()
        self._lock = threading.RLock()
        self._functions = 0
        self._calls = 0
        self._arrays = 0
        self._has_room = True
        self._unconfirmed: _Call | None = None
        self._unconfirmed_load: dict[str, Any] | None = None

    def load(self, name: str, chips: Sequence[int], **source: Any) -> Program:
        with self._lock:
            self._confirm()
            self._unconfirmed_load = {"name": name, "chips": chips, **source}
            return self._send_load(self._unconfirmed_load)

    def await_room(self) -> None:
        if not self._has_room:
            self.ask("AwaitRoom")
            self._has_room = True

    def call(
        self, program: Program, arguments: Sequence[Buffer | Input], ends_step: bool
    ) -> list[Buffer]:
        """Gives the kept inputs, and then the results."""
        with self._lock:
            self._confirm()
            frees = [self.garbage.popleft() for _ in range(len(self.garbage))]
            self._unconfirmed = _Call(program, arguments, frees, ends_step)
            return self._send(self._unconfirmed)

    def fetch(self, buffer: Buffer, size: int) -> NDArray[np.uint8]:
        whole = np.empty(size, np.uint8)

        def take(piece: Any) -> None:
            data = np.frombuffer(piece.data, np.uint8)
            whole[piece.offset : piece.offset + len(data)] = data

        with self._lock:
            self._confirm()
            self.job.read("Fetch", take, array=buffer.number)
        return whole

    def ask(self, name: str) -> Any:
        with self._lock:
            self._confirm()
            return self.job.ask(name)

    def _confirm(self) -> None:
        """After Ctrl-C the lead may or may not have the last order, so it gets it again."""
        if self._unconfirmed_load is not None:
            self._send_load(self._unconfirmed_load)
        if self._unconfirmed is not None:
            self._send(self._unconfirmed)

    def _send_load(self, fields: dict[str, Any]) -> Program:
        try:
            layouts = self.job.ask("Load", function=self._functions + 1, **fields)
        except BadInput:
            self._unconfirmed_load = None
            raise
        self._functions, self._unconfirmed_load = self._functions + 1, None
        return Program(self._functions, list(layouts.parameters), list(layouts.results))

    def _send(self, call: _Call) -> list[Buffer]:
        numbers = [
            given.number if isinstance(given, Buffer) else KEPT_INPUT if given.is_kept else INPUT
            for given in call.arguments
        ]
        inputs = [given for given in call.arguments if isinstance(given, Input)]
        try:
            for offset, data in zip(itertools.count(0, PIECE), _pieces(inputs), strict=False):
                piece = {"call": self._calls, "offset": offset, "data": data}
                if len(data) == PIECE:
                    self.job.ask("Upload", **piece)
            receipt = self.job.ask(
                "Call",
                last_piece=piece,
                function=call.program.number,
                arguments=numbers,
                frees=call.frees,
                ends_step=call.ends_step,
            )
        except BadInput:
            self._unconfirmed = None
            self.garbage.extend(call.frees)
            raise
        self._has_room = receipt.has_room
        kept = itertools.compress(call.program.parameters, (n == KEPT_INPUT for n in numbers))
        layouts = [*kept, *call.program.results]
        first = self._arrays + 1
        self._calls, self._arrays, self._unconfirmed = (
            self._calls + 1,
            self._arrays + len(layouts),
            None,
        )
        return [Buffer(self, number, layout) for number, layout in enumerate(layouts, first)]
