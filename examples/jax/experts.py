"""A mixture of experts with one expert on each chip. Two all-to-alls take tokens there and back."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import podemu

EXPERTS, TOKENS, WIDTH, HIDDEN = 8, 1024, 64, 256
# What an expert takes from one chip: twice its even share. Further tokens skip the layer.
CAPACITY = 2 * TOKENS // EXPERTS**2
SPECS = {"router": P(), "up": P("expert"), "down": P("expert")}
OPTIMIZER = optax.adam(3e-3)


def mix(weights: Any, x: Any) -> Any:
    """On one chip, with its tokens and its expert."""
    chances = jax.nn.softmax(x @ weights["router"])
    chosen = jax.nn.one_hot(chances.argmax(-1), EXPERTS)
    places = (chosen.cumsum(0) * chosen).astype(jnp.int32) - 1
    slots = jax.nn.one_hot(places, CAPACITY)
    sent = jnp.einsum("tec,td->ecd", slots, x)
    arrived = jax.lax.all_to_all(sent, "expert", 0, 0)
    answers = jax.nn.gelu(arrived @ weights["up"][0]) @ weights["down"][0]
    returned = jax.lax.all_to_all(answers, "expert", 0, 0)
    return x + jnp.einsum("tec,ecd->td", slots * chances[..., None], returned)


def train(mesh: Mesh, weights: Any, moments: Any, x: Any) -> Any:
    layer = jax.shard_map(mix, mesh=mesh, in_specs=(SPECS, P("expert")), out_specs=P("expert"))
    loss, slopes = jax.value_and_grad(lambda w: jnp.mean((layer(w, x) - abs(x)) ** 2))(weights)
    updates, moments = OPTIMIZER.update(slopes, moments)
    return optax.apply_updates(weights, updates), moments, loss


def main() -> None:
    random = np.random.default_rng(0)
    shapes = {
        "router": (WIDTH, EXPERTS),
        "up": (EXPERTS, WIDTH, HIDDEN),
        "down": (EXPERTS, HIDDEN, WIDTH),
    }
    with podemu.Slice("2x2x2") as pod:
        mesh = pod.mesh((EXPERTS,), ("expert",))
        weights = {
            name: jax.device_put(
                random.standard_normal(shape, np.float32) * shape[-2] ** -0.5,
                NamedSharding(mesh, SPECS[name]),
            )
            for name, shape in shapes.items()
        }
        moments = OPTIMIZER.init(weights)
        step = pod.jit(functools.partial(train, mesh), donate_argnums=(0, 1))
        for _ in range(30):
            x = random.standard_normal((TOKENS, WIDTH), np.float32)
            weights, moments, loss = step(weights, moments, x)
            print(f"loss {loss:.4f}")
        print(pod.report())


if __name__ == "__main__":
    main()
