"""A pipeline of four stages, twice over for data parallelism, written with shard_map."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import podemu

STAGES, MICRO_BATCHES, ROWS, WIDTH = 4, 6, 64, 128
ONWARDS = [(stage, stage + 1) for stage in range(STAGES - 1)]


def error_of_stage(weight: Any, x: Any, wanted: Any) -> Any:
    """Each tick, every stage works on one micro-batch and hands it to the next."""
    stage = jax.lax.axis_index("stage")

    def tick(arrived: Any, fed: Any) -> tuple[Any, Any]:
        taken = jnp.where(stage == 0, fed, arrived)
        made = taken + jnp.tanh(taken @ weight[0])
        return jax.lax.ppermute(made, "stage", ONWARDS), made

    feed = jnp.pad(x, ((0, STAGES - 1), (0, 0), (0, 0)))
    _, made = jax.lax.scan(tick, x[0] * (stage < 0), feed)
    error = jnp.mean((made[STAGES - 1 :] - wanted) ** 2)
    return jax.lax.pmean(jax.lax.psum(error * (stage == STAGES - 1), "stage"), "data")


def train(mesh: Mesh, weights: Any, x: Any) -> Any:
    rows = P(None, "data")
    error = jax.shard_map(
        error_of_stage, mesh=mesh, in_specs=(P("stage"), rows, rows), out_specs=P()
    )
    loss, slopes = jax.value_and_grad(error)(weights, x, x[..., ::-1])
    return weights - 3 * slopes, loss


def main() -> None:
    random = np.random.default_rng(0)
    with podemu.Slice("2x2x2") as pod:
        mesh = pod.mesh((2, STAGES), ("data", "stage"))
        weights = np.zeros((STAGES, WIDTH, WIDTH), np.float32)
        step = pod.jit(
            functools.partial(train, mesh),
            in_shardings=(NamedSharding(mesh, P("stage")), NamedSharding(mesh, P(None, "data"))),
            donate_argnums=0,
        )
        for _ in range(20):
            x = random.standard_normal((MICRO_BATCHES, ROWS, WIDTH), np.float32)
            weights, loss = step(weights, x)
            print(f"loss {loss:.4f}")
        print(pod.report())


if __name__ == "__main__":
    main()
