"""A recommender whose tables are on the SparseCores, and whose MLP is on the TensorCores."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

import podemu

BATCH, WIDTH, HIDDEN, FILMS = 1024, 16, 64, 2000
TABLES = [
    podemu.Table("viewer", rows=100_000_000, width=WIDTH),
    podemu.Table("film", rows=FILMS, width=WIDTH),
    podemu.Table("seen", rows=FILMS, width=WIDTH, ids_per_sample=8, combiner="mean"),
]
OPTIMIZER = optax.adam(1e-2)


def batches() -> Iterator[tuple[dict[str, Any], Any]]:
    """Viewers like the films whose number is odd or even as their own is."""
    random = np.random.default_rng(0)
    while True:
        viewers = random.zipf(1.5, BATCH) * 1_000_003 % TABLES[0].rows
        films = random.zipf(1.3, BATCH) % FILMS
        seen = [random.integers(0, FILMS, count) for count in random.integers(0, 9, BATCH)]
        yield {"viewer": viewers, "film": films, "seen": seen}, (viewers + films) % 2 == 0


def loss_of(weights: Any, pooled: Any, liked: Any) -> Any:
    logits = jax.nn.relu(pooled @ weights[0]) @ weights[1]
    return optax.sigmoid_binary_cross_entropy(logits, liked.astype(jnp.float32)).mean()


def train(weights: Any, moments: Any, pooled: Any, liked: Any) -> Any:
    loss, (slopes, pooled_slope) = jax.value_and_grad(loss_of, (0, 1))(weights, pooled, liked)
    updates, moments = OPTIMIZER.update(slopes, moments)
    return optax.apply_updates(weights, updates), moments, pooled_slope, loss


def main() -> None:
    random = np.random.default_rng(1)
    shapes = [(len(TABLES) * WIDTH, HIDDEN), (HIDDEN,)]
    with podemu.Slice("2x2x2", marks_steps=True) as pod:
        tables = pod.embeddings(TABLES, BATCH, pod.mesh((8,), ("data",)), optimizer="adagrad")
        weights = [random.standard_normal(shape, np.float32) * 0.2 for shape in shapes]
        moments = OPTIMIZER.init(weights)
        step = pod.jit(train, out_shardings=(None, None, tables.sharding, None))
        for _, (ids, liked) in zip(range(30), batches(), strict=False):
            weights, moments, slope, loss = step(weights, moments, tables.lookup(ids), liked)
            tables.update(ids, slope, rate=0.1)
            pod.end_step()
            print(f"loss {loss:.4f}")
        print(pod.report())


if __name__ == "__main__":
    main()
