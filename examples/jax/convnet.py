"""A convolutional net in Flax, as it is usually written. Only the marked lines are podemu's."""

import tempfile
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax.training.train_state import TrainState
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import podemu  # podemu

pod = podemu.Slice("2x2x2")  # podemu
BATCH, SIDE, CLASSES = 64, 16, 4


class Net(nn.Module):  # type: ignore[misc]
    @nn.compact  # type: ignore[untyped-decorator]
    def __call__(self, x: Any, is_training: bool) -> Any:
        for features in (16, 32):
            x = nn.max_pool(nn.relu(nn.Conv(features, (3, 3))(x)), (2, 2), (2, 2))
        x = nn.Dropout(0.1, deterministic=not is_training)(x.mean((1, 2)))
        return nn.Dense(CLASSES)(x)


def batches() -> Iterator[tuple[Any, Any]]:
    """Noisy stripes, in one of four directions."""
    random = np.random.default_rng(0)
    rows, columns = np.indices((SIDE, SIDE))
    stripes = np.sin(np.stack([rows, columns, rows + columns, rows - columns]))[..., None]
    while True:
        labels = random.integers(0, CLASSES, BATCH)
        yield stripes[labels] + random.standard_normal((BATCH, SIDE, SIDE, 1)) / 2, labels


@pod.jit  # podemu, in the place of jax.jit
def train_step(state: Any, images: Any, labels: Any, key: Any) -> Any:
    def loss_of(params: Any) -> Any:
        dropout = jax.random.fold_in(key, state.step)
        logits = state.apply_fn({"params": params}, images, True, rngs={"dropout": dropout})
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    loss, slopes = jax.value_and_grad(loss_of)(state.params)
    jax.debug.print("loss {loss:.4f}", loss=loss)
    return state.apply_gradients(grads=slopes), loss


@jax.jit  # type: ignore[untyped-decorator]
def accuracy(state: Any, images: Any, labels: Any) -> Any:
    return jnp.mean(state.apply_fn({"params": state.params}, images, False).argmax(-1) == labels)


def main() -> None:
    mesh = Mesh(np.array(jax.devices()), ("data",))
    whole, rows = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("data"))
    data = (jax.device_put(batch, rows) for batch in batches())
    params = Net().init(jax.random.key(0), jnp.ones((1, SIDE, SIDE, 1)), False)["params"]
    state = TrainState.create(apply_fn=Net().apply, params=params, tx=optax.adam(1e-2))
    state = jax.device_put(state, whole)
    losses = []
    for _ in range(20):
        state, loss = train_step(state, *next(data), jax.random.key(1))
        losses.append(loss)
    print(f"it fell by {losses[0] - np.mean(losses[-3:]):.2f}")

    with tempfile.TemporaryDirectory() as folder, ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(f"{folder}/state", state)
        checkpointer.wait_until_finished()
        state = checkpointer.restore(f"{folder}/state", state)
    print(f"accuracy {accuracy(state, *next(data)):.2f}")


if __name__ == "__main__":
    main()
