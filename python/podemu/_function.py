"""What `Slice.jit` gives."""

import dataclasses
import functools
import hashlib
import inspect
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import jax
from jax.extend import core

from podemu import _private
from podemu._array import Array
from podemu._chips import Buffer, Program
from podemu._export import export, lower
from podemu._prints import Prints, has_prints, hoist
from podemu._session import Session


def placement(leaf: Any) -> Any:
    """The sharding that an argument asks for, if any."""
    return leaf.sharding if getattr(leaf, "committed", False) else None


def outline(leaf: Any) -> Any:
    aval = jax.typeof(leaf)
    return jax.ShapeDtypeStruct(
        aval.shape, aval.dtype, sharding=placement(leaf), weak_type=aval.weak_type
    )


class _Statics:
    """Which arguments are static. Like `jax.jit`, it infers names from positions and back."""

    def __init__(self, function: Callable[..., Any], positions: Any, names: Any) -> None:
        self._positions = set(_listed(positions, int))
        self._names = set(_listed(names, str))
        if (positions is None) == (names is None):
            return
        for position, parameter in enumerate(inspect.signature(function).parameters.values()):
            is_static = position in self._positions or parameter.name in self._names
            if is_static and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                self._positions.add(position)
                self._names.add(parameter.name)

    def split(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> tuple[Any, Any]:
        """The static ones by position or name, and the rest, with None in their places."""
        positions = {p + len(arguments) if p < 0 else p for p in self._positions}
        statics: dict[int | str, Any] = {p: x for p, x in enumerate(arguments) if p in positions}
        statics |= {name: x for name, x in keywords.items() if name in self._names}
        return statics, (
            [None if p in statics else x for p, x in enumerate(arguments)],
            {name: None if name in statics else x for name, x in keywords.items()},
        )


def _listed(given: Any, single: type) -> Iterable[Any]:
    return () if given is None else (given,) if isinstance(given, single) else given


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


@dataclasses.dataclass
class _Loaded:
    program: Program
    is_donated: Sequence[bool]
    results: Sequence[_Result]
    tree: Any
    prints: Prints


class Function:
    """A function that runs on a slice. It also has the attributes of `jax.jit`'s, such as `lower`."""

    def __init__(self, session: Session, function: Callable[..., Any], options: dict[str, Any]):
        self._session = session
        self._function = function
        self._options = {**options, "keep_unused": True}
        self._jitted = jax.jit(function, **self._options)
        self._statics = _Statics(
            function, options.get("static_argnums"), options.get("static_argnames")
        )
        self._loaded: dict[Any, _Loaded] = {}
        self._programs: dict[Any, tuple[Program, Sequence[Any]]] = {}
        functools.update_wrapper(self, function, updated=())

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_jitted"), name)

    def __get__(self, owner: Any, kind: Any = None) -> Any:
        return self if owner is None else types.MethodType(self, owner)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not _private.is_outside_traces():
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
        loaded = self._loaded.get(key)
        if loaded is None:
            loaded = self._loaded[key] = self._load(statics, jax.tree.map(outline, dynamic))
        buffers = self._session.call(
            loaded.program, [_private.key_bits(leaf) for leaf in leaves], loaded.is_donated
        )
        results = [self._array(*it) for it in zip(buffers, loaded.results, strict=True)]
        loaded.prints.make(results[loaded.tree.num_leaves :])
        return loaded.tree.unflatten(results[: loaded.tree.num_leaves])

    def _array(self, buffer: Buffer, result: _Result) -> Any:
        array = self._session.watched(Array(buffer, result.aval, result.sharding, result.committed))
        return array if result.key_type is None else _private.as_keys(array, result.key_type)

    def _load(self, statics: dict[int | str, Any], outlines: Any) -> _Loaded:
        arguments = [statics.get(place, x) for place, x in enumerate(outlines[0])]
        keywords = {name: statics.get(name, x) for name, x in outlines[1].items()}
        traced = self._jitted.trace(*arguments, **keywords)
        tree, prints = traced.out_tree, Prints()
        if has_prints(traced.jaxpr):
            code, prints = hoist(traced.jaxpr)
            traced = self._with_prints_as_results(code, tree).trace(*arguments, **keywords)

        program, shardings = self._program(traced.fun_name, lower(traced))
        avals = traced.jaxpr.out_avals
        return _Loaded(
            program,
            [info.donated for info in jax.tree.leaves(traced.args_info)],
            [_Result.of(*it) for it in zip(avals, shardings or [None] * len(avals), strict=True)],
            tree,
            prints,
        )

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
