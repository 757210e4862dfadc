"""The peer of `podemu run transformer`: the same model with FSDP on JAX's CPU devices.

Usage: jax_transformer.py DEVICES WIDTH BATCH TYPE STEPS [PROCESSES]. Prints the median seconds of a
step. With a number of processes, it runs on podemu's chips instead.
"""

import statistics
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import podemu

DEVICES, WIDTH, BATCH = map(int, sys.argv[1:4])
TYPE, STEPS = sys.argv[4], int(sys.argv[5])
LAYERS, HEADS, VOCAB, SEQ = 2, 8, 256, 128

jax.config.update("jax_num_cpu_devices", DEVICES)
MESH = Mesh(np.array(jax.devices()), ("fsdp",))
SHARDED = NamedSharding(MESH, PartitionSpec("fsdp"))
WHOLE = NamedSharding(MESH, PartitionSpec())


def normalise(x: Any, scale: Any) -> Any:
    wide = x.astype(jnp.float32)
    mean_square = jnp.mean(wide * wide, -1, keepdims=True)
    return (wide * jax.lax.rsqrt(mean_square + 1e-6) * scale).astype(TYPE)


def loss_of(shards: Any, tokens: Any) -> Any:
    embedding, final_norm, layers = jax.tree.map(
        lambda shard: jax.lax.with_sharding_constraint(shard.astype(TYPE), WHOLE), shards
    )
    ahead = jnp.arange(SEQ) - jnp.arange(SEQ)[:, None]
    slopes = 2.0 ** (-8 * jnp.arange(1, HEADS + 1) / HEADS)
    bias = jnp.where(ahead <= 0, ahead * slopes[:, None, None], -jnp.inf)
    x = embedding[tokens[:, :-1]]
    for first_norm, query, key, value, output, second_norm, up, down in layers:
        h = normalise(x, first_norm)
        q, k, v = ((h @ w).reshape(BATCH, SEQ, HEADS, -1) for w in (query, key, value))
        scores = jnp.einsum("bthd,bshd->bhts", q, k, preferred_element_type=jnp.float32)
        shares = jax.nn.softmax(scores * (WIDTH // HEADS) ** -0.5 + bias).astype(TYPE)
        x += jnp.einsum("bhts,bshd->bthd", shares, v).reshape(x.shape) @ output
        hidden = (normalise(x, second_norm) @ up).astype(jnp.float32)
        x += jax.nn.gelu(hidden).astype(TYPE) @ down
    logits = jnp.matmul(normalise(x, final_norm), embedding.T, preferred_element_type=jnp.float32)
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[:, 1:, None], -1).mean()


def train(state: Any, tokens: Any, step: Any) -> Any:
    weights, first, second = state
    slopes = jax.grad(loss_of)(weights, tokens)
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, slopes)
    second = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, second, slopes)

    def moved(w: Any, m: Any, v: Any) -> Any:
        return w - 0.4 / WIDTH * m / (1 - 0.9**step) / (jnp.sqrt(v / (1 - 0.99**step)) + 1e-8)

    return jax.tree.map(moved, weights, first, second), first, second


def main() -> None:
    random = np.random.default_rng(0)

    def matrix(rows: int, columns: int) -> Any:
        return random.standard_normal((rows, columns), np.float32) * rows**-0.5

    ones = np.ones(WIDTH, np.float32)
    attention = [matrix(WIDTH, WIDTH) for _ in range(4)]
    layer = [ones, *attention, ones, matrix(WIDTH, 4 * WIDTH), matrix(4 * WIDTH, WIDTH)]
    weights = matrix(VOCAB, WIDTH), ones, [layer] * LAYERS
    zeros = jax.tree.map(np.zeros_like, weights)
    state = jax.device_put(jax.tree.map(np.copy, (weights, zeros, zeros)), SHARDED)
    tokens = jax.device_put(random.integers(0, VOCAB, (BATCH, SEQ + 1)), SHARDED)
    jit: Any = jax.jit
    if len(sys.argv) > 6:
        jit = podemu.Slice(f"v4-{2 * DEVICES}", processes=sys.argv[6], quiet=True).jit
    step = jit(train, donate_argnums=0, out_shardings=SHARDED)
    seconds = []
    for number in range(1, STEPS + 2):
        started = time.perf_counter()
        state = jax.block_until_ready(step(state, tokens, float(number)))
        seconds.append(time.perf_counter() - started)
    print(statistics.median(seconds[1:]))


if __name__ == "__main__":
    main()
