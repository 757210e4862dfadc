"""A `jax.Array` whose values are on the emulated chips."""

import inspect
import math
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from podemu import _private
from podemu._chips import Buffer
from podemu._command import BadInput


class _Base:
    """What is known without the values, and the way to those."""

    __array_priority__ = 100
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, buffer: Buffer, aval: Any, sharding: Any, committed: bool) -> None:
        self.aval = aval
        self.buffer: Buffer | None = buffer
        self._sharding = sharding
        self._committed = committed
        self._values: NDArray[Any] | None = None
        self._copy: Any = None

    shape = property(lambda self: self.aval.shape)
    dtype = property(lambda self: self.aval.dtype)
    weak_type = property(lambda self: self.aval.weak_type)
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    nbytes = property(lambda self: self.size * self.dtype.itemsize)
    sharding = property(lambda self: self._sharding)
    committed = property(lambda self: self._committed)

    def values(self) -> NDArray[Any]:
        """Fetches them, once."""
        if self._values is None:
            if self.buffer is None:
                raise BadInput("this array was donated or deleted; use the result of that call")
            raw = self.buffer.chips.fetch(self.buffer, self.nbytes)
            raw.flags.writeable = False
            self._values = raw.view(self.dtype).reshape(self.shape)
        return self._values

    def on_host(self) -> Any:
        """A copy on JAX's own devices."""
        if self._copy is None or self._copy.is_deleted():
            # It is kept, so it must not depend on the trace or the settings of the moment.
            with jax.core.eval_context(), jax.enable_x64(True):
                copy = jax.device_put(self.values(), self.sharding if self.committed else None)
                self._copy = _private.as_weak(copy) if self.weak_type else copy
        return self._copy

    def block_until_ready(self) -> Any:
        if self._values is None and self.buffer is not None:
            self.buffer.chips.ask("Wait")
        return self

    def copy_to_host_async(self) -> None:
        pass

    def delete(self) -> None:
        self.buffer = self._values = self._copy = None

    def is_deleted(self) -> bool:
        return self.buffer is None and self._values is None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values(), dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __repr__(self) -> str:
        return f"Array({self.aval}, deleted)" if self.is_deleted() else repr(self.on_host())


def _forwarded(name: str) -> Any:
    if not callable(getattr(_private.HostArray, name)):
        return property(lambda self: getattr(self.on_host(), name))

    def method(self: _Base, *arguments: Any, **keywords: Any) -> Any:
        arguments = tuple(x.on_host() if isinstance(x, _Base) else x for x in arguments)
        return getattr(self.on_host(), name)(*arguments, **keywords)

    return method


class Array(_Base, jax.Array):  # type: ignore[misc]
    """A result of `Slice.jit`. It stays on the chips, and is fetched if anything else uses it."""


# Python calls these unasked.
_OF_ANY_OBJECT = {"__class__", "__new__", "__del__", "__init_subclass__", "__subclasshook__"}
_OF_ANY_OBJECT |= {"__getattribute__", "__setattr__", "__delattr__", "__sizeof__", "__dir__"}
_OWN = {*vars(_Base), "aval", "_sharding", "_committed"}
for _name, _member in inspect.getmembers_static(_private.HostArray):
    _is_code = callable(_member) or hasattr(_member, "__get__")
    if _is_code and _name not in _OWN | _OF_ANY_OBJECT:
        setattr(Array, _name, _forwarded(_name))
_private.register_array(Array, _Base.on_host)
