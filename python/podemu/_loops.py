"""Runs a function piece by piece, so that each trip of a `while_loop` is a call of its own.

The timeline must know a call's collectives before the chips make it. So the count of a loop that
has some, and that ends when its data say, is left to the driver.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend import core

from podemu import _private

Piece = Callable[..., Sequence[Any]]
Jit = Callable[[Piece], Piece]


def has_loop(code: Any) -> bool:
    return any(map(_is_driven, code.eqns))


def _is_driven(equation: Any) -> bool:
    if equation.primitive.name == "while":
        return not equation.params["cond_jaxpr"].out_avals[0].shape
    return equation.primitive.name == "jit" and has_loop(equation.params["jaxpr"])


def _variables(atoms: Any) -> list[Any]:
    return list(dict.fromkeys(atom for atom in atoms if isinstance(atom, core.Var)))


def in_pieces(code: Any, jit: Jit) -> Piece:
    """The closed jaxpr as a function. `jit` makes its straight parts run on the chips."""
    if not has_loop(code):
        return jit(_as_function(code))
    pieces = []
    needed = set(_variables(code.jaxpr.outvars))
    for is_driven, group in itertools.groupby(reversed(code.eqns), _is_driven):
        equations = list(group)[::-1]
        for run in [[it] for it in reversed(equations)] if is_driven else [equations]:
            made = dict.fromkeys(variable for it in run for variable in it.outvars)
            if is_driven:
                make = _loop if run[0].primitive.name == "while" else _inner_function
                piece = run[0].invars, run[0].outvars, make(run[0].params, jit)
            else:
                taken = _variables(atom for it in run for atom in it.invars)
                taken = [variable for variable in taken if variable not in made]
                given = [variable for variable in made if variable in needed]
                piece = taken, given, jit(_as_function(_private.part_of(code, taken, run, given)))
            # What no later piece needs is dropped, to free its HBM.
            pieces.append((*piece, set(needed)))
            needed.update(_variables(piece[0]))

    def function(*arguments: Any) -> Sequence[Any]:
        known = [*code.jaxpr.constvars, *code.jaxpr.invars]
        values = dict(zip(known, [*code.consts, *arguments], strict=True))

        def read(atoms: Any) -> list[Any]:
            return [values[it] if isinstance(it, core.Var) else it.val for it in atoms]

        for taken, given, run, kept in reversed(pieces):
            values.update(zip(given, run(*read(taken)), strict=True))
            values = {variable: value for variable, value in values.items() if variable in kept}
        return read(code.jaxpr.outvars)

    return function


def _as_function(code: Any) -> Piece:
    def piece(*arguments: Any) -> Any:
        return core.jaxpr_as_fun(code)(*arguments)

    return piece


def _loop(params: dict[str, Any], jit: Jit) -> Piece:
    goes_on, trip = in_pieces(params["cond_jaxpr"], jit), in_pieces(params["body_jaxpr"], jit)
    first_for_trips = params["cond_nconsts"]
    first_carried = first_for_trips + params["body_nconsts"]

    def loop(*arguments: Any) -> Sequence[Any]:
        carried: Sequence[Any] = arguments[first_carried:]
        while goes_on(*arguments[:first_for_trips], *carried)[0]:
            carried = trip(*arguments[first_for_trips:first_carried], *carried)
        return carried

    return loop


def _inner_function(params: dict[str, Any], jit: Jit) -> Piece:
    before, after = (_placing(params[side], jit) for side in ("in_shardings", "out_shardings"))
    inner = in_pieces(params["jaxpr"], jit)
    return lambda *arguments: after(*inner(*before(*arguments)))


def _placing(shardings: Sequence[Any], jit: Jit) -> Piece:
    places = [place for place, it in enumerate(shardings) if it is not _private.UNSPECIFIED]

    def placing(*arrays: Any) -> Any:
        return jax.lax.with_sharding_constraint(list(arrays), [shardings[it] for it in places])

    place = jit(placing)

    def placed(*arrays: Any) -> Sequence[Any]:
        moved = dict(
            zip(places, place(*(arrays[it] for it in places)) if places else [], strict=True)
        )
        return [moved.get(number, array) for number, array in enumerate(arrays)]

    return placed
