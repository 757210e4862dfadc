"""Programs for several chips, as XLA's partitioner writes them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from differential import assert_agree, numbers
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

MESH = Mesh(np.array(jax.devices()).reshape(2, 2, 2), ("a", "b", "c"))
SPECS = [
    P(),
    P("a"),
    P(None, "b"),
    P("c", "a"),
    P(("c", "a"), "b"),
    P("b", ("a", "c")),
    P(("a", "b", "c")),
]


def on(spec):
    return NamedSharding(MESH, spec)


@pytest.mark.parametrize("dtype", ["int32", "bfloat16", "float32"])
def test_every_collective(podemu, dtype):
    def on_a_chip(x):
        rank = lax.axis_index(("a", "c"))
        return (
            [
                reduce(x, axes)
                for reduce in (lax.psum, lax.pmax, lax.pmin)
                for axes in ("b", ("c", "a"))
            ],
            lax.psum((x, x[:1] + 1), ("a", "b", "c")),
            [lax.all_gather(x, ("c", "b"), axis=axis, tiled=True) for axis in (0, 1)],
            lax.psum_scatter(x, ("a", "c"), scatter_dimension=1, tiled=True),
            lax.all_to_all(x, ("b", "a"), 1, 0, tiled=True),
            lax.ppermute(x, ("a", "b"), [(0, 3), (3, 1), (2, 2)]),
            lax.switch(rank, [lambda: x, lambda: -x, lambda: x * 2]),
            lax.fori_loop(0, rank, lambda i, x: x + 1, x),
            lax.scan(lambda x, _: (lax.ppermute(x, "c", [(0, 1), (1, 0)]) + x, None), x, length=3)[
                0
            ],
            lax.cond(lax.psum(x.sum(), ("a", "b", "c")) > 0, lambda: lax.psum(x, "a"), lambda: x),
        )

    everywhere = P(("a", "b", "c"))
    function = jax.shard_map(
        on_a_chip, mesh=MESH, in_specs=everywhere, out_specs=everywhere, check_vma=False
    )
    x = numbers((24, 8), "int8").astype(dtype)
    podemu.agrees(function, x, in_shardings=on(everywhere), slack=0)


def random_function(seed):
    """A chain of ops on matrices, each under a random sharding, which need not divide it."""

    def function(x, w):
        random = np.random.default_rng(seed)
        ops = [
            lambda x: jnp.tanh(x @ w[: x.shape[1], :13]),
            lambda x: x.T @ x / 9,
            lambda x: x.T,
            lambda x: jax.nn.softmax(x, random.integers(2)),
            lambda x: jnp.sort(x, random.integers(2)),
            lambda x: jnp.cumsum(x, random.integers(2)) / 4,
            lambda x: jnp.pad(x[:11, 1:], ((1, 2), (0, 1))),
            lambda x: jnp.concatenate([x[:7], -x[::-1][:8]]),
            lambda x: jnp.roll(x, 3, 1),
            lambda x: x[jnp.argmax(w[:9, : x.shape[0]], 1)],
            lambda x: x.at[:, jnp.argmin(w[:5, : x.shape[1]], 1)].add(1),
            lambda x: x.reshape(x.shape[::-1]),
            lambda x: x - x.mean(random.integers(2), keepdims=True),
            lambda x: lax.reduce_window(x, -np.inf, lax.max, (3, 2), (1, 1), "SAME"),
            lambda x: lax.conv(x[None, None], w[None, None, :3, :3], (1, 1), "SAME")[0, 0] / 3,
            lambda x: x + jax.random.uniform(jax.random.key(seed), x.shape),
            lambda x: x + lax.top_k(x, 2)[0].sum(1, keepdims=True) / 4,
        ]
        for _ in range(8):
            x = ops[random.integers(len(ops))](x)
            x = lax.with_sharding_constraint(x, on(SPECS[random.integers(len(SPECS))]))
        return x

    return function


@pytest.mark.parametrize("seed", range(16))
def test_random_programs(podemu, seed):
    shardings = (on(SPECS[seed % len(SPECS)]), on(SPECS[seed // 3 % len(SPECS)]))
    x, w = numbers((16, 24), seed=seed), numbers((32, 32), seed=seed + 1)
    podemu.agrees(random_function(seed), x, w, in_shardings=shardings, slack=50)


def gpt_loss(weights, tokens):
    def layer(x, w):
        def normal(x):
            return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)

        q, k, v = jnp.einsum("bsd,dthe->tbshe", normal(x), w["qkv"])
        x += jnp.einsum(
            "bshe,hed->bsd", jax.nn.dot_product_attention(q, k, v, is_causal=True), w["out"]
        )
        return x + jax.nn.gelu(normal(x) @ w["up"], approximate=False) @ w["down"], None

    x = lax.scan(jax.checkpoint(layer), weights["embedding"][tokens[:, :-1]], weights["layers"])[0]
    scores = jax.nn.log_softmax(x @ weights["embedding"].T)
    return -jnp.take_along_axis(scores, tokens[:, 1:, None], -1).mean()


def gpt_step(weights, tokens):
    loss, slopes = jax.value_and_grad(gpt_loss)(weights, tokens)
    return jax.tree.map(lambda weight, slope: weight - 0.3 * slope, weights, slopes), loss


def test_a_gpt_trains_as_in_jax_and_faults_change_no_bit(podemu):
    fsdp = ("a", "b")
    layers = {
        "qkv": ((2, 16, 3, 4, 6), P(None, fsdp, None, "c")),
        "out": ((2, 4, 6, 16), P(None, "c", None, fsdp)),
        "up": ((2, 16, 40), P(None, fsdp, "c")),
        "down": ((2, 40, 16), P(None, "c", fsdp)),
    }
    weights = {
        "embedding": numbers((50, 16)) / 8,
        "layers": {name: numbers(shape) / 8 for name, (shape, _) in layers.items()},
    }
    shardings = {
        "embedding": on(P("c", fsdp)),
        "layers": {name: on(spec) for name, (_, spec) in layers.items()},
    }
    tokens = numbers((8, 12), "int32", low=0, high=49)
    step, file = podemu.export(
        gpt_step,
        weights,
        tokens,
        in_shardings=(shardings, on(P(fsdp))),
        out_shardings=(shardings, on(P())),
        donate_argnums=0,
    )
    job = f"{file} --steps 4 --precision highest"
    line = f"{job} {podemu.inputs((weights, tokens))}"
    report, found = podemu.results(line)
    for _ in range(4):
        weights, loss = step(weights, tokens)
    for ours, theirs in zip(found, jax.tree.leaves((weights, loss)), strict=True):
        assert_agree(ours, theirs, 20, "after four steps")
    assert report["processes"] == 8
    assert podemu.json(f"predict {job}")["emulated_seconds"] == report["emulated_seconds"]

    faults = "--fault link:0,0,0:+x@step=1 --fault chip:1,1,0@step=3 --checkpoint-every 2"
    faulty = podemu.json(f"run {line} {faults} --processes 2")
    assert len(faulty["recoveries"]) == 2
    assert faulty["digest"] == report["digest"]


def test_an_unpartitioned_program_is_refused_with_the_way_to_get_one(podemu):
    lowered = jax.jit(lambda x: x.sum(), in_shardings=on(P("a"))).lower(numbers(8))
    (podemu.folder / "whole.hlo").write_text(lowered.as_text("hlo"))
    assert "xla_dump_hlo_pass_re" in podemu.command("run whole.hlo", status=2).stderr

    file = podemu.export(jnp.sin, numbers(8), in_shardings=on(P("a")))[1]
    whole = next(file.parent.glob("*before_optimizations.txt"))
    assert "not yet cut" in podemu.command(f"predict {whole}", status=2).stderr


def test_counting_loops_constants_and_a_partly_manual_map(podemu):
    def on_some_chips(x):
        def again(state, step):
            return state[0] + step, lax.psum(state[1], "a") / 2 + np.arange(24, dtype="float32")

        up = lax.while_loop(lambda s: s[0] <= 3, lambda s: again(s, 1), (0, x))
        return lax.while_loop(lambda s: s[0] > 0, lambda s: again(s, -2), (5, up[1]))[1]

    function = jax.shard_map(
        on_some_chips,
        mesh=MESH,
        in_specs=P("a"),
        out_specs=P("a"),
        axis_names={"a"},
        check_vma=False,
    )
    podemu.agrees(function, numbers((8, 24)), in_shardings=on(P("a", "b")))


def test_a_second_step_takes_the_state_and_nothing_else(podemu):
    def step(count, x):
        return x.sum(), count + 1, x * 2

    arguments = np.float32(0), numbers(8)
    _, file = podemu.export(step, *arguments, donate_argnums=(0, 1))
    assert podemu.results(f"{file} {podemu.inputs(arguments)} --steps 3")[1][1] == 3

    _, file = podemu.export(lambda *state: step(*state)[::-1], *arguments, donate_argnums=(0, 1))
    podemu.command(f"predict {file}")
    assert "out_shardings" in podemu.command(f"predict {file} --steps 2", status=2).stderr
