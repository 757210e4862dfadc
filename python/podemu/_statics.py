"""Takes the static arguments out of a call, and puts them back."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any


class Statics:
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


def join(statics: dict[int | str, Any], dynamic: Any) -> tuple[list[Any], dict[str, Any]]:
    arguments = [statics.get(place, x) for place, x in enumerate(dynamic[0])]
    return arguments, {name: statics.get(name, x) for name, x in dynamic[1].items()}
