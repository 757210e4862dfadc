"""Whole models, as users write them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from differential import numbers
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

MESH = Mesh(np.array(jax.devices()), ("data",))


class Convolutional(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.max_pool(nn.relu(nn.GroupNorm(3)(nn.Conv(6, (3, 3))(x))), (3, 3), (2, 2), "SAME")
        x += nn.Conv(6, (3, 3), feature_group_count=6)(x)
        x = nn.avg_pool(nn.ConvTranspose(5, (2, 2), (2, 2))(x), (2, 2))
        return nn.Dense(7)(nn.Dropout(0.2, deterministic=False)(x.mean((1, 2))))


class Recurrent(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.RNN(nn.LSTMCell(10))(x.reshape(*x.shape[:2], -1))
        return nn.Dense(7)(nn.MultiHeadAttention(2)(nn.LayerNorm()(x))[:, -1])


@pytest.mark.parametrize(
    "model", [Convolutional(), Recurrent()], ids=["convolutional", "recurrent"]
)
def test_a_step_of_flax_and_optax(podemu, model):
    optimizer = optax.chain(
        optax.clip_by_global_norm(1), optax.sgd(optax.cosine_decay_schedule(0.1, 9), 0.9)
    )

    def step(weights, state, x, labels):
        def loss_of(weights):
            logits = model.apply(weights, x, rngs={"dropout": jax.random.key(1)})
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

        loss, slopes = jax.value_and_grad(loss_of)(weights)
        changes, _ = optimizer.update(slopes, state, weights)
        # Some gradients are zero but for rounding, so that only their sum with the rest compares.
        return loss, jax.tree.map(lambda weight: weight + 1, optax.apply_updates(weights, changes))

    x, labels = numbers((16, 9, 7, 3)), numbers(16, "int32", low=0, high=6)
    weights = jax.tree.map(np.asarray, jax.jit(model.init)(jax.random.key(0), x))
    state = jax.tree.map(np.asarray, optimizer.init(weights))
    whole, split = NamedSharding(MESH, P()), NamedSharding(MESH, P("data"))
    podemu.agrees(step, weights, state, x, labels, in_shardings=(whole, whole, split, split))


def test_recomputing_and_ordering_save_hbm(podemu):
    def peak(wrap):
        def loss_of(weights, x):
            for weight in weights:
                x = wrap(lambda x, weight: jnp.tanh(x @ weight) @ weight.T)(x, weight)
            return x.sum()

        weights = [jax.ShapeDtypeStruct((128, 1024), "float32")] * 12
        _, file = podemu.export(
            jax.grad(loss_of), weights, jax.ShapeDtypeStruct((4096, 128), "float32")
        )
        return podemu.json(f"predict {file}")["hbm_peak_bytes"] / (4096 * 1024 * 4)

    assert 12 < peak(lambda layer: layer) < 17
    assert peak(jax.checkpoint) < 6


def test_hbm_does_not_grow_with_the_trips_of_a_loop(podemu):
    def accumulate(weight, batches):
        def add(total, x):
            return total + jax.grad(lambda weight: jnp.tanh(x @ weight).sum())(weight), None

        return jax.lax.scan(add, jnp.zeros_like(weight), batches)[0]

    def decode(cache, batches):
        def write(cache, row):
            return cache.at[row].set(1.0), cache[row - 1].sum()

        return jax.lax.scan(write, cache, jnp.arange(len(batches)))

    def peak(function, **options):
        shapes = (jax.ShapeDtypeStruct(shape, "float32") for shape in [(2048, 2048), (40, 8, 2048)])
        file = podemu.export(function, *shapes, **options)[1]
        return podemu.json(f"predict {file}")["hbm_peak_bytes"] / (2048 * 2048 * 4)

    assert peak(accumulate) < 4.5
    assert peak(decode, donate_argnums=0) < 1.5
