"""What `Slice.jit` gives."""

import contextlib
import contextvars
import dataclasses
import functools
import hashlib
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import jax
import numpy as np
from jax.extend import core

from podemu import _private
from podemu._array import Array
from podemu._chips import Buffer, Program
from podemu._command import BadInput
from podemu._export import export, lower
from podemu._interrupts import held_back
from podemu._loops import has_loop, in_pieces
from podemu._prints import Prints, has_prints, hoist
from podemu._session import Session
from podemu._statics import Statics, join

ON_THE_HOST = (
    "JAX is tracing a function of pod.jit for a transformation of its own, so it does not run on "
    "the chips; put pod.jit outermost"
)
REFERENCES = (
    "a `jax.Ref` from outside cannot go to the chips; pass its value, and return the new one"
)
_is_tracing_for_chips = contextvars.ContextVar("is_tracing_for_chips", default=False)


@contextlib.contextmanager
def tracing_for_chips() -> Iterator[None]:
    before = _is_tracing_for_chips.set(True)
    try:
        yield
    finally:
        _is_tracing_for_chips.reset(before)


def placement(leaf: Any) -> Any:
    """The sharding that an argument asks for, if any."""
    return leaf.sharding if getattr(leaf, "committed", False) else None


def outline(leaf: Any) -> Any:
    if isinstance(leaf, jax.Ref):
        raise BadInput(REFERENCES)
    aval = jax.typeof(leaf)
    return jax.ShapeDtypeStruct(
        aval.shape, aval.dtype, sharding=placement(leaf), weak_type=aval.weak_type
    )


@dataclasses.dataclass
class _Result:
    aval: Any  # Of its bits, if it is random keys.
    sharding: Any
    committed: bool
    key_type: Any

    @classmethod
    def of(cls, aval: Any, sharding: Any) -> Self:
        """Without a sharding, every chip has a copy, which may go on to any mesh."""
        stored = _private.physical_aval(aval)
        placed = jax.ShapeDtypeStruct(
            stored.shape, stored.dtype, sharding=sharding, weak_type=stored.weak_type
        )
        return cls(
            jax.typeof(placed),
            sharding or jax.sharding.SingleDeviceSharding(jax.devices("cpu")[0]),
            sharding is not None,
            None if stored.dtype == aval.dtype else aval.dtype,
        )

    def array(self, buffer: Buffer, session: Session) -> Any:
        if self.aval.dtype == jax.dtypes.float0:
            return np.zeros(self.aval.shape, self.aval.dtype)
        array = session.watched(Array(buffer, self.aval, self.sharding, self.committed))
        return array if self.key_type is None else _private.as_keys(array, self.key_type)


class _Standin:
    """One of JAX's stages, with some methods replaced."""

    def __init__(self, original: Any, **methods: Any) -> None:
        vars(self).update(methods, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_original"), name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.call(*arguments, **keywords)


class Function:
    """A function that runs on a slice. It has the attributes of `jax.jit`'s, such as `trace`."""

    def __init__(
        self,
        session: Session,
        function: Callable[..., Any],
        options: dict[str, Any],
        piece_of: str | None = None,
    ) -> None:
        self._session = session
        self._function = function
        self._piece_of = piece_of
        self._options = {**options, "keep_unused": True}
        self._jitted = jax.jit(function, **self._options)
        self._statics = Statics(
            function, options.get("static_argnums"), options.get("static_argnames")
        )
        self._runners: dict[Any, Callable[[Sequence[Any]], Any]] = {}
        self._programs: dict[Any, tuple[Program, Sequence[Any]]] = {}
        functools.update_wrapper(self, function, updated=())

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_jitted"), name)

    def __get__(self, owner: Any, kind: Any = None) -> Any:
        return self if owner is None else types.MethodType(self, owner)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not _private.is_outside_traces():
            if not _is_tracing_for_chips.get():
                warnings.warn(ON_THE_HOST, stacklevel=2)
            return self._jitted(*arguments, **keywords)
        statics, dynamic = self._statics.split(arguments, keywords)
        leaves, tree = jax.tree.flatten(dynamic)
        key = (
            tree,
            *map(jax.typeof, leaves),
            *map(placement, leaves),
            *((place, type(value), value) for place, value in statics.items()),
            _private.trace_context(),
        )
        runner = self._runners.get(key)
        if runner is None:
            with tracing_for_chips():
                runner = self._runners[key] = self._runner(statics, jax.tree.map(outline, dynamic))
        return runner(leaves)

    def lower(self, *arguments: Any, **keywords: Any) -> Any:
        """As JAX's, but what it compiles to runs on the slice."""
        statics = self._statics.split(arguments, keywords)[0]
        with tracing_for_chips():
            lowered = self._jitted.lower(*arguments, **keywords)

        def call(*dynamic: Any, **named: Any) -> Any:
            given = list(dynamic)
            for place in sorted(it for it in statics if isinstance(it, int)):
                given.insert(place, statics[place])
            return self(*given, **named, **{k: x for k, x in statics.items() if isinstance(k, str)})

        def compile_for_chips(*options: Any, **named: Any) -> Any:
            return _Standin(lowered.compile(*options, **named), call=call)

        return _Standin(lowered, compile=compile_for_chips)

    def _runner(self, statics: dict[int | str, Any], outlines: Any) -> Callable[[Any], Any]:
        arguments, keywords = join(statics, outlines)
        traced = self._jitted.trace(*arguments, **keywords)
        if _private.changes_references(traced.jaxpr):
            raise BadInput(REFERENCES)
        try:
            return self._as_one_call(traced, arguments, keywords)
        except BadInput:
            # If a loop was not the reason, one of the pieces will be refused for the same.
            if not has_loop(traced.jaxpr):
                raise

        def whole(dynamic: Any) -> Any:
            arguments, keywords = join(statics, dynamic)
            return self._jitted(*arguments, **keywords)

        return self._as_several_calls(traced, jax.make_jaxpr(whole)(outlines))

    def _as_one_call(self, traced: Any, arguments: Any, keywords: Any) -> Callable[[Any], Any]:
        tree, prints = traced.out_tree, Prints()
        if has_prints(traced.jaxpr):
            code, prints = hoist(traced.jaxpr)
            traced = self._with_prints_as_results(code, tree).trace(*arguments, **keywords)
        program, shardings = self._program(self._piece_of or traced.fun_name, lower(traced))
        avals = traced.jaxpr.out_avals
        kinds = [
            _Result.of(*it) for it in zip(avals, shardings or [None] * len(avals), strict=True)
        ]
        is_donated = [info.donated for info in jax.tree.leaves(traced.args_info)]
        session, is_whole = self._session, self._piece_of is None
        guard = held_back if any(is_donated) else contextlib.nullcontext

        def run(leaves: Sequence[Any]) -> Any:
            bits = [_private.key_bits(leaf) for leaf in leaves]
            session.chips().await_room()
            with guard():
                buffers = session.call(program, bits, is_donated, is_whole)
                results = [kind.array(it, session) for kind, it in zip(kinds, buffers, strict=True)]
                prints.make(results[tree.num_leaves :])
                return tree.unflatten(results[: tree.num_leaves])

        return run

    def _as_several_calls(self, traced: Any, whole: Any) -> Callable[[Any], Any]:
        session, name, tree = self._session, f"a piece of {traced.fun_name}", traced.out_tree
        pieces = in_pieces(whole, lambda piece: Function(session, piece, {}, name))

        def run(leaves: Sequence[Any]) -> Any:
            results = pieces(*leaves)
            session.call(Program(), [], [])
            return tree.unflatten(results)

        return run

    def _program(self, name: str, lowered: Any) -> tuple[Program, Sequence[Any]]:
        """Arguments from the host and from the chips often make two traces of one program."""
        key = hashlib.sha256(lowered.as_text().encode()).digest(), *_private.devices_of(lowered)
        if key not in self._programs:
            chips = self._session.chips()
            exported = export(lowered, chips.job.folder)
            program = chips.load(name, exported.chips, file=str(exported.file))
            self._programs[key] = program, exported.result_shardings
        return self._programs[key]

    def _with_prints_as_results(self, code: Any, tree: Any) -> Any:
        @functools.wraps(self._function)
        def function(*arguments: Any, **keywords: Any) -> Any:
            leaves = jax.tree.leaves(self._statics.split(arguments, keywords)[1])
            results = core.jaxpr_as_fun(code)(*leaves)
            return tree.unflatten(results[: tree.num_leaves]), results[tree.num_leaves :]

        options = dict(self._options)
        if "out_shardings" in options:
            options["out_shardings"] = options["out_shardings"], None
        return jax.jit(function, **options)
