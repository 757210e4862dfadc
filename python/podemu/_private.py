"""All that this package uses of JAX's private API."""

import math
from collections.abc import Callable
from typing import Any

from jax._src import array, config, core, debugging, dtypes, effects, sharding_impls
from jax._src.interpreters import mlir, pxla
from jax._src.lax import lax

HostArray: Any = array.ArrayImpl
KEYS: Any = next(kind for kind in core.pytype_aval_mappings if kind.__name__ == "PRNGKeyArray")
UNSPECIFIED: Any = sharding_impls.UNSPECIFIED
DEBUG_EFFECTS: Any = {debugging.debug_effect, debugging.ordered_debug_effect}
# The settings that a trace depends on, such as the mesh in use.
trace_context: Callable[[], Any] = config.trace_context
is_outside_traces: Callable[[], bool] = core.trace_state_clean
physical_aval: Callable[[Any], Any] = core.physical_aval


def stacked_aval(length: int, aval: Any) -> Any:
    return core.unmapped_aval(length, 0, aval)


def register_array(kind: type, on_host: Callable[[Any], Any]) -> None:
    """Lets JAX's own functions take that kind of array, by way of its copy on the host."""
    handlers: Any = dtypes
    core.pytype_aval_mappings[kind] = lambda x: x.aval
    if hasattr(handlers, "register_canonicalize_value_handler"):
        handlers.register_canonicalize_value_handler(kind, None)
    else:
        handlers.canonicalize_value_handlers[kind] = lambda x: x
    pxla.shard_arg_handlers[kind] = lambda arrays, *how: pxla.shard_args(
        *how, [on_host(x) for x in arrays]
    )
    mlir.register_constant_handler(kind, lambda x, aval: mlir.ir_constant(on_host(x), aval=aval))


def devices_of(lowered: Any) -> list[Any]:
    """In the order of the program's partitions. None if its mesh is abstract."""
    return list(lowered._lowering._device_list or [])


def without_storing_programs() -> Any:
    return config.persistent_cache_min_compile_time_secs(math.inf)


def changes_references(code: Any) -> bool:
    return any(isinstance(effect, effects.JaxprInputEffect) for effect in code.effects)


def part_of(code: Any, taken: Any, equations: Any, given: Any) -> Any:
    """Some of a closed jaxpr's equations, as one of their own."""
    all_effects = core.join_effects(*(it.effects for it in equations))
    names = code.jaxpr.debug_info._replace(arg_names=None, result_paths=None)
    return core.ClosedJaxpr(core.Jaxpr((), taken, given, equations, all_effects, names), ())


def key_bits(leaf: Any) -> Any:
    """The array inside one of random keys, and any other as it is."""
    return leaf._base_array if isinstance(leaf, KEYS) else leaf


def as_keys(bits: Any, dtype: Any) -> Any:
    return KEYS(dtype._impl, bits)


def as_weak(value: Any) -> Any:
    return lax._convert_element_type(value, value.dtype, weak_type=True)
