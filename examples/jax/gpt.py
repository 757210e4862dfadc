"""A GPT with FSDP and tensor parallelism, which a few rules for its axes set.

python gpt.py --slice 2x2x2 --tensor 2 --fault link:0,0,0:+y@step=3
"""

import argparse
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import podemu

LAYERS, HEADS, VOCAB, SEQ, BATCH = 2, 8, 256, 128, 16

# The mesh axis for each of the model's own. Changing these is all that another sharding takes.
RULES = {"batch": "fsdp", "embed": "fsdp", "heads": "tensor", "mlp": "tensor", "vocab": "tensor"}
AXES = {
    "embedding": ("vocab", "embed"),
    "norm": ("embed",),
    "query": ("embed", "heads", "head"),
    "key": ("embed", "heads", "head"),
    "value": ("embed", "heads", "head"),
    "output": ("embed", "heads", "head"),
    "mlp_norm": ("embed",),
    "up": ("embed", "mlp"),
    "down": ("embed", "mlp"),
}


def sharding(mesh: Mesh, *axes: str | None) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(*(RULES.get(axis or "") for axis in axes)))


def loss_of(mesh: Mesh, weights: Any, tokens: Any) -> Any:
    def placed(x: Any, *axes: str | None) -> Any:
        return jax.lax.with_sharding_constraint(x, sharding(mesh, *axes))

    def gathered(part: Any, name: str) -> Any:
        whole = (None if axis == "embed" else axis for axis in AXES[name])
        return placed(part[name].astype(jnp.bfloat16), *whole)

    # The backward pass gathers the weight again, as keeping it would undo FSDP's saving.
    @functools.partial(jax.checkpoint, static_argnums=(0, 3))
    def product(form: str, x: Any, part: Any, name: str) -> Any:
        return jnp.einsum(form, x, gathered(part, name))

    def normalised(x: Any, scale: Any) -> Any:
        wide = placed(x, "batch", None, None).astype(jnp.float32)
        mean_square = jnp.mean(wide * wide, -1, keepdims=True)
        return (wide * jax.lax.rsqrt(mean_square + 1e-6) * scale).astype(jnp.bfloat16)

    ahead = jnp.arange(SEQ) - jnp.arange(SEQ)[:, None]
    slopes = 2.0 ** (-8 * jnp.arange(1, HEADS + 1) / HEADS)
    bias = jnp.where(ahead <= 0, ahead * slopes[:, None, None], -jnp.inf)
    x = gathered(weights, "embedding")[tokens[:, :-1]]
    for layer in weights["layers"]:
        h = normalised(x, gathered(layer, "norm"))
        q, k, v = (product("bsd,dhe->bshe", h, layer, name) for name in ("query", "key", "value"))
        scores = jnp.einsum("bthe,bshe->bhts", q, k, preferred_element_type=jnp.float32)
        shares = jax.nn.softmax(scores * q.shape[-1] ** -0.5 + bias).astype(jnp.bfloat16)
        x += product("bthe,dhe->btd", jnp.einsum("bhts,bshe->bthe", shares, v), layer, "output")
        hidden = product("bsd,df->bsf", normalised(x, gathered(layer, "mlp_norm")), layer, "up")
        x += product("bsf,df->bsd", jax.nn.gelu(hidden), layer, "down")
    logits = product("bsd,vd->bsv", normalised(x, gathered(weights, "norm")), weights, "embedding")
    chances = jax.nn.log_softmax(logits.astype(jnp.float32))
    return -(chances * jax.nn.one_hot(tokens[:, 1:], VOCAB)).sum(-1).mean()


def train(mesh: Mesh, state: Any, tokens: Any) -> Any:
    weights, first, second, count = state
    loss, slopes = jax.value_and_grad(loss_of, 1)(mesh, weights, tokens)
    count += 1
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, slopes)
    second = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, second, slopes)
    rate, correction = 1e-3 / (1 - 0.9**count), 1 / (1 - 0.99**count)
    weights = jax.tree.map(
        lambda w, m, v: w - rate * m / (jnp.sqrt(v * correction) + 1e-8), weights, first, second
    )
    return (weights, first, second, count), loss


def for_each_weight(make: Any) -> Any:
    layers = [{name: make(name) for name in AXES if name != "embedding"} for _ in range(LAYERS)]
    return {"embedding": make("embedding"), "norm": make("norm"), "layers": layers}


def first_state(width: int) -> Any:
    random = np.random.default_rng(0)
    sizes = {
        "embed": width,
        "heads": HEADS,
        "head": width // HEADS,
        "mlp": 4 * width,
        "vocab": VOCAB,
    }

    def first_values(name: str) -> Any:
        shape = [sizes[axis] for axis in AXES[name]]
        if "norm" in name:
            return np.ones(shape, np.float32)
        return random.standard_normal(shape, np.float32) * 0.02

    weights = for_each_weight(first_values)
    zeros = jax.tree.map(np.zeros_like, weights)
    return weights, zeros, zeros, np.float32(0)


def batches() -> Iterator[Any]:
    """Each sequence counts upwards from a random token."""
    random = np.random.default_rng(1)
    while True:
        yield (random.integers(0, VOCAB, (BATCH, 1)) + np.arange(SEQ + 1)).astype(np.int32) % VOCAB


def jitted_step(jit: Any, mesh: Mesh) -> Any:
    placing = (*[for_each_weight(lambda name: sharding(mesh, *AXES[name]))] * 3, sharding(mesh))
    return jit(
        functools.partial(train, mesh),
        in_shardings=(placing, sharding(mesh, "batch")),
        out_shardings=(placing, sharding(mesh)),
        donate_argnums=0,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slice", default="2x2x2")
    parser.add_argument("--tensor", type=int, default=1)
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--fault", action="append")
    flags = parser.parse_args()
    with podemu.Slice(flags.slice, faults=flags.fault) as pod:
        step = jitted_step(pod.jit, pod.mesh((-1, flags.tensor), ("fsdp", "tensor")))
        state = first_state(flags.width)
        for tokens in itertools.islice(batches(), flags.steps):
            state, loss = step(state, tokens)
            print(f"loss {loss:.4f}")
        print(pod.report())


if __name__ == "__main__":
    main()
