"""Turns the operands of `jax.debug.print` and `callback` into results, and calls them later."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend import core

from podemu import _private

PRINTS = {"debug_print", "debug_callback"}


@dataclasses.dataclass
class Print:
    equation: Any

    @property
    def size(self) -> int:
        return len(self.equation.invars)

    def make(self, values: Sequence[Any]) -> None:
        self.equation.primitive.bind(*values, **self.equation.params)


@dataclasses.dataclass
class Prints:
    """Those of a function, in order, or of each trip of a scan."""

    parts: list["Print | Prints"] = dataclasses.field(default_factory=list)
    trips: Sequence[int] | None = None

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def make(self, values: Sequence[Any]) -> None:
        if self.trips is not None:
            for trip in self.trips:
                Prints(self.parts).make([value[trip] for value in values])
            return
        first = 0
        for part in self.parts:
            part.make([_fetched(value) for value in values[first : first + part.size]])
            first += part.size


def _fetched(value: Any) -> Any:
    return value if isinstance(value, _private.KEYS) else np.asarray(value)


def has_prints(code: Any) -> bool:
    return not _private.DEBUG_EFFECTS.isdisjoint(code.effects)


def hoist(code: Any) -> tuple[Any, Prints]:
    """The jaxpr with their operands as its last results. Those under other control flow stay."""
    if isinstance(code, core.ClosedJaxpr):
        inner, prints = hoist(code.jaxpr)
        return code.replace(jaxpr=inner), prints
    prints = Prints()
    equations = []
    operands: list[Any] = []
    for equation in code.eqns:
        name = equation.primitive.name
        if name in PRINTS:
            prints.parts.append(Print(equation))
            operands += equation.invars
        elif has_prints(equation) and name in ("jit", "scan", "remat2", "checkpoint"):
            changed, own = _hoist_from(equation)
            equations.append(changed)
            prints.parts.append(own)
            operands += changed.outvars[len(equation.outvars) :]
        else:
            equations.append(equation)
    effects = code.effects
    if not any(map(has_prints, equations)):
        effects = effects - _private.DEBUG_EFFECTS
    debug_info = code.debug_info._replace(result_paths=None)
    outvars = [*code.outvars, *operands]
    return code.replace(
        eqns=equations, outvars=outvars, effects=effects, debug_info=debug_info
    ), prints


def _hoist_from(equation: Any) -> tuple[Any, Prints]:
    params = dict(equation.params)
    body, prints = hoist(params["jaxpr"])
    params["jaxpr"] = body
    results = getattr(body, "jaxpr", body).outvars
    avals = [result.aval for result in results[len(equation.outvars) :]]
    if equation.primitive.name == "scan":
        prints.trips = range(params["length"])[:: -1 if params["reverse"] else 1]
        avals = [_private.stacked_aval(params["length"], aval) for aval in avals]
    if equation.primitive.name == "jit":
        params["out_shardings"] += (_private.UNSPECIFIED,) * len(avals)
        params["out_layouts"] += (None,) * len(avals)
    effects = equation.effects - (set() if has_prints(body) else _private.DEBUG_EFFECTS)
    outvars = [*equation.outvars, *map(core.Var, avals)]
    return equation.replace(outvars=outvars, params=params, effects=effects), prints
