"""`Slice.jit` takes what `jax.jit` takes, and gives what it gives."""

import contextlib
import functools
import pickle
import signal
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from differential import assert_agree, numbers
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from podemu import Array, BadInput, JobFailure, Slice

X = numbers((8, 16))
W = numbers((16, 8), seed=1)


@pytest.fixture(scope="module")
def pod():
    with Slice("2x2x2", precision="highest", processes=2, quiet=True) as started:
        yield started


@pytest.fixture(scope="module")
def mesh(pod):
    return pod.mesh((4, 2), ("data", "model"))


def on(mesh, x, *axes):
    return jax.device_put(x, NamedSharding(mesh, P(*axes)))


def agrees(pod, function, *arguments, keywords=None, **options):
    found = pod.jit(function, **options)(*arguments, **keywords or {})
    expected = jax.jit(function, **options)(*arguments, **keywords or {})
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert isinstance(ours, Array) and isinstance(ours, jax.Array)
        assert (ours.dtype, ours.weak_type) == (theirs.dtype, theirs.weak_type)
        assert ours.sharding.is_equivalent_to(theirs.sharding, theirs.ndim)
        wide = "float32" if ours.dtype == jnp.bfloat16 else None
        assert_agree(np.asarray(ours, wide), theirs, 4, "")
    return found


def test_pytrees_scalars_keywords_and_unused_arguments(pod):
    def function(tree, scale, unused, *, shift):
        return {"y": tree["x"] @ tree["w"][0] * scale + shift, "none": None, "weak": scale + 1}

    agrees(pod, function, {"x": X, "w": [W]}, 2.0, X, keywords={"shift": np.int8(3)})


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", "bfloat16"])
def test_types_and_empty_or_strided_arrays(pod, dtype):
    x = numbers((6, 4), dtype, low=0, high=1)
    agrees(pod, lambda a, b, c: (a[::-1], b, c), x.T, x[:0], x[1, 1])


@pytest.mark.parametrize("options", [{"static_argnums": 1}, {"static_argnames": "axis"}])
def test_static_arguments(pod, options):
    total = pod.jit(lambda x, axis: x.sum(axis), **options)
    for axis in (0, 1, None, (0, 1), 0):
        assert_agree(np.asarray(total(X, axis)), X.sum(axis), 4, "")
        assert_agree(np.asarray(total(X, axis=axis)), X.sum(axis), 4, "")


def test_shardings_come_from_arguments_or_options(pod, mesh):
    agrees(pod, jnp.matmul, on(mesh, X, "data"), on(mesh, W, None, "model"))
    agrees(
        pod,
        jnp.matmul,
        X,
        W,
        in_shardings=(NamedSharding(mesh, P(None, "model")), NamedSharding(mesh, P("model"))),
        out_shardings=NamedSharding(mesh, P(("model", "data"))),
    )


def test_explicit_axes_and_a_mesh_in_context(pod):
    with jax.set_mesh(pod.mesh((8,), ("x",), axis_types=(jax.sharding.AxisType.Explicit,))):
        first = agrees(pod, jnp.tanh, jax.device_put(X, P("x")))
        assert jax.typeof(pod.jit(lambda x: x @ W)(first)).sharding.spec == P("x", None)


@pytest.mark.parametrize("seed", range(3))
def test_devices_in_any_order(pod, seed):
    devices = np.random.default_rng(seed).permutation(jax.devices()).reshape(2, 4)
    mesh = Mesh(devices, ("a", "b"))

    @functools.partial(jax.shard_map, mesh=mesh, in_specs=P("a", "b"), out_specs=P("a", "b"))
    def function(x):
        x = lax.ppermute(x + lax.axis_index("b"), "b", [(i, (i + 1) % 4) for i in range(4)])
        x = lax.all_to_all(x, "b", 0, 1, tiled=True).reshape(x.shape)
        x += lax.all_gather(x, ("a", "b"))[3]
        return x + lax.psum_scatter(jnp.concatenate([x, 2 * x]), "a", tiled=True)

    agrees(pod, lambda x: function(x) @ x.T, on(mesh, X, "a", "b"))


def test_results_move_between_functions_that_shard_them_differently(pod, mesh):
    made = pod.jit(lambda: jnp.arange(64.0).reshape(8, 8))()
    spread = pod.jit(lambda x: x + 1, in_shardings=NamedSharding(mesh, P("data", "model")))(made)
    other = pod.mesh((8,), ("all",))
    turned = pod.jit(jnp.transpose)(jax.device_put(spread, NamedSharding(other, P("all"))))
    np.testing.assert_array_equal(turned, np.arange(64.0).reshape(8, 8).T + 1)


def test_an_argument_that_comes_again_is_the_same(pod, mesh):
    weights, product = on(mesh, W, "data"), pod.jit(jnp.matmul)
    batch = X.copy()
    results = []
    for _ in range(4):
        results.append(product(batch, weights))
        batch += 1
    for step, result in enumerate(results):
        assert_agree(np.asarray(result), (X + step) @ W, 20, "")


def test_donation(pod, mesh):
    add = pod.jit(lambda state, x: state + x, donate_argnums=0)
    first = add(on(mesh, X, "data"), 1)
    second = add(first, 1)
    assert first.is_deleted()
    for use in (np.asarray, lambda x: add(x, 1)):
        with pytest.raises(BadInput, match="donated"):
            use(first)
    with pytest.raises(BadInput, match="twice"):
        add(second, second)
    np.testing.assert_array_equal(add(second, 1), X + 1 + 1 + 1)


def test_random_keys(pod):
    def draw(key):
        key, own = jax.random.split(key)
        return key, jax.random.uniform(own, (5,))

    ours = theirs = jax.random.key(3)
    for function in [pod.jit(draw)] * 3:
        (ours, found), (theirs, expected) = function(ours), draw(theirs)
        np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(jax.random.bits(ours), jax.random.bits(theirs))


def test_results_are_arrays_to_numpy_and_to_jax(pod, mesh):
    y, total = pod.jit(lambda x: (x * 2, (x > 0).sum()))(on(mesh, X, "data"))
    count = (X > 0).sum()
    assert (int(total), float(total), f"{total:03d}") == (count, count, f"{count:03d}")
    assert (len(y), bool(total > 0), np.mean([total, total])) == (8, True, count)
    for found in (y / 2, y - X, -(X - y), 0.5 * y, jnp.divide(y, 2), jax.jit(lambda a: a - X)(y)):
        np.testing.assert_array_equal(found, X)
    for found in (jax.device_get(y), pickle.loads(pickle.dumps(y)), y.T.T, y[:], jnp.array(y)):
        np.testing.assert_array_equal(found, X * 2)
    np.testing.assert_array_equal(y.at[0].set(1)[:2, 0], [1, 2 * X[1, 0]])
    np.testing.assert_array_equal(pod.jit(lambda: y + 1)(), X * 2 + 1)


def test_a_result_is_still_sound_after_traces_and_donations_on_the_host(pod):
    weights = pod.jit(jnp.negative)(W)
    pick = pod.jit(lambda rows: weights[rows].sum(1))
    for count in (2, 3):
        assert_agree(np.asarray(pick(np.arange(count))), -W[:count].sum(1), 9, "")
    jax.jit(jnp.negative, donate_argnums=0)(weights)
    np.testing.assert_array_equal(weights.T, -W.T)
    assert len(weights.addressable_shards) == 1


def test_wide_and_empty_types(pod):
    with jax.enable_x64(True):
        third = pod.jit(lambda x: x / 3)(np.float64(1))
    assert third.item() == 1 / 3
    slopes = pod.jit(jax.grad(jnp.multiply, (0, 1), allow_int=True))(1.0, 2)
    assert (slopes[0], slopes[1].dtype) == (2, jax.dtypes.float0)


def test_compiling_ahead_runs_on_the_chips_and_transforming_warns(pod):
    power = pod.jit(lambda n, x, *, shift: x**n + shift, static_argnames=("n", "shift"))
    result = power.lower(2, X, shift=1).compile()(X)
    assert isinstance(result, Array)
    assert_agree(np.asarray(result), X**2 + 1, 1, "")
    with pytest.warns(UserWarning, match="outermost"):
        jax.vmap(pod.jit(jnp.negative))(X)


def test_references_from_outside_are_refused(pod):
    total = jax.new_ref(jnp.zeros(3))

    def add(to, x):
        to[...] += x

    for call in (lambda: pod.jit(add)(total, 1), lambda: pod.jit(lambda x: add(total, x))(1)):
        with pytest.raises(BadInput, match="Ref"):
            call()


def test_ctrl_c_never_loses_a_donated_state(pod):
    step = pod.jit(lambda state: [x + 1 for x in state], donate_argnums=0)
    state = step([np.int32(0)] * 20)
    for trial in range(10):
        interrupt = [threading.get_ident(), signal.SIGINT]
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.01 + trial / 300, signal.pthread_kill, interrupt).start()
            while True:
                state = step(state)
        assert len({int(x) for x in state}) == 1


def test_functions_nest_and_are_methods(pod):
    class Model:
        @pod.jit(static_argnums=0)
        def square(self, x):
            return x * x

    np.testing.assert_array_equal(pod.jit(jax.grad(lambda x: Model().square(x).sum()))(X), 2 * X)


def test_arrays_larger_than_a_message(pod, mesh):
    x = np.arange(8 * 1_234_567, dtype="int32").reshape(8, -1)
    exact = np.arange(1 << 18, dtype="int32")
    np.testing.assert_array_equal(pod.jit(lambda x: x + 1)(on(mesh, x, "data")), x + 1)
    np.testing.assert_array_equal(pod.jit(lambda x: x + 1)(exact), exact + 1)


def test_prints(pod, mesh, capsys):
    @jax.jit
    def inner(x):
        jax.debug.print("largest {}", x.max())
        return x + 1

    def trip(total, row):
        jax.debug.print("row {first}", first=row[0])
        jax.debug.callback(lambda x: print("total", x), total)
        return total + row.sum(), None

    def function(x):
        jax.debug.print("start")
        return lax.scan(trip, 0, inner(x)[:2], reverse=True)[0]

    x = on(mesh, np.arange(16).reshape(8, 2), "data")
    assert pod.jit(function, out_shardings=NamedSharding(mesh, P()))(x) == 10
    assert capsys.readouterr().out == "start\nlargest 15\nrow 3\ntotal 0\nrow 1\ntotal 7\n"


def solve(matrix, wanted, scale):
    """Richardson's iteration, until it has converged, and then a loop within a loop."""

    def trip(carried):
        x, count, key = carried
        return x + 0.5 * (wanted - matrix @ x), count + 1, jax.random.fold_in(key, count)

    def halve(x):
        return lax.while_loop(lambda y: abs(y).max() > 1, lambda y: y / 2, x * 5)

    x, count, key = lax.while_loop(
        lambda it: jnp.linalg.norm(matrix @ it[0] - wanted) > 1e-3,
        trip,
        (jnp.zeros_like(wanted), 0, jax.random.key(0)),
    )
    return lax.fori_loop(0, count // 4, lambda _, y: halve(y), x * scale), jax.random.bits(key)


def test_loops_with_collectives_that_end_when_their_data_say(pod, mesh):
    matrix = on(mesh, np.eye(16, dtype="float32") + W @ X / 100, "data", "model")
    options = {
        "static_argnums": 2,
        "out_shardings": (NamedSharding(mesh, P("data")), NamedSharding(mesh, P())),
    }
    reports = []
    for size in (1e-5, 0.1, 100):
        agrees(pod, solve, matrix, X[0] * size, 3, **options)
        reports.append(pod.report())
    assert np.diff([it["steps"] for it in reports]).tolist() == [1, 1]
    few_trips, many = np.diff([it["emulated_seconds"] for it in reports])
    assert many > 1.5 * few_trips


def test_a_refusal_leaves_the_slice_as_it_was(pod):
    kept = pod.jit(jnp.negative)(X)
    with pytest.raises(BadInput, match="fft"):
        pod.jit(lambda x: jnp.fft.fft(x).real)(X)
    with pytest.raises(BadInput, match=r"HBM(.|\n)*test_slice.py"):
        pod.jit(lambda x: jnp.sort(jnp.arange(1 << 30) * x[:, :1]).sum())(X)
    np.testing.assert_array_equal(pod.jit(jnp.negative)(kept), X)


def test_arrays_that_are_held_count_against_hbm_until_they_are_dropped():
    with Slice("1x1x1", assume="hbm-size=10MiB", quiet=True) as pod:
        make = pod.jit(lambda x: jnp.arange(1 << 20) + x)
        held = [make(1), make(2)]
        with pytest.raises(BadInput, match="arrays that it does not take"):
            make(3)
        held.pop()
        assert (make(3)[0], held[0][0]) == (3, 1)
        assert 8 << 20 <= pod.report()["hbm_peak_bytes"] <= 10 << 20


@pytest.mark.parametrize("fails", [False, True])
def test_results_and_the_report_outlive_the_slice(fails):
    ending = pytest.raises(ZeroDivisionError) if fails else contextlib.nullcontext()
    with ending, Slice("1x1x2", quiet=True) as pod:
        double = pod.jit(lambda x: x * 2)
        y = double(X)
        if fails:
            raise ZeroDivisionError
    np.testing.assert_array_equal(y, X * 2)
    assert pod.report()["steps"] == 1
    with pytest.raises(JobFailure, match="closed"):
        double(X)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": "3x3x3"}, "3x3x3"),
        ({"faults": ["chip:9,9,9"]}, "9,9,9"),
        ({"colour": "red"}, "--colour"),
        ({"checkpoint_dir": "saved"}, "save its arrays"),
    ],
)
def test_bad_options_are_refused_at_once(options, words):
    with pytest.raises(BadInput, match=words):
        Slice(**options)


def layer(w, x):
    with jax.named_scope("hidden"):
        return jnp.tanh(x @ w) @ w.T


def test_predict_gives_the_time_of_a_run_and_names_its_ops():
    with Slice("2x2x2", quiet=True) as pod:
        mesh = pod.mesh((2, -1), ("data", "model"))
        arguments = (
            on(mesh, numbers((256, 512)), None, "model"),
            on(mesh, numbers((64, 256)), "data"),
        )
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding) for x in arguments]
        predicted = pod.predict(layer, *shapes)
        function = pod.jit(layer)
        for _ in range(3):
            function(*arguments)
        report = pod.report()
    for key in ("step_seconds", "mfu", "hbm_peak_bytes"):
        assert report[key] == pytest.approx(predicted[key], rel=1e-9)
    assert report["link_bytes_total"] == 3 * predicted["link_bytes_total"] > 0
    assert [(it["name"], it["calls"]) for it in report["functions"]] == [("layer", 3)]
    assert sum(op["seconds"] for op in report["ops"]) == pytest.approx(report["step_seconds"])
    assert any(op["is_wait"] for op in report["ops"])
    assert "hidden/dot_general (test_slice.py:" in str(report)


def test_a_whole_pod_is_predicted_from_shapes():
    pod = Slice("16x16x16")
    mesh = pod.mesh((256, 16), ("data", "model"))

    def shape(dims, *axes):
        return jax.ShapeDtypeStruct(dims, jnp.bfloat16, sharding=NamedSharding(mesh, P(*axes)))

    report = pod.predict(layer, shape((8192, 65536), None, "model"), shape((1 << 20, 8192), "data"))
    assert report["chips"] == 4096
    assert 0.2 < report["mfu"] < 1


def test_each_function_is_predicted_on_its_own_abstract_mesh():
    pod = Slice("4x4x8")
    mesh = pod.mesh((4, 32), ("data", "model"))
    total = jax.shard_map(
        lambda x: lax.psum(x, "data"), mesh=mesh, in_specs=P("data"), out_specs=P()
    )
    x = jax.ShapeDtypeStruct((4, 1 << 20), jnp.float32)
    placed = pod.jit(total, in_shardings=NamedSharding(mesh, P("data")))
    before = pod.predict(placed, x)
    pod.mesh((64, 2), ("data", "model"))
    assert pod.predict(placed, x)["step_seconds"] == before["step_seconds"]
    assert pod.predict(total, x)["link_bytes_total"] == before["link_bytes_total"] > 0


def test_a_mesh_lies_along_the_torus(podemu):
    with Slice("2x2x2") as pod:
        ring = [device.id for device in pod.mesh((8,), ("x",)).devices]
        assert sorted(ring) == list(range(8))
        assert all(
            (a ^ b).bit_count() == 1 for a, b in zip(ring, np.roll(ring, 1).tolist(), strict=True)
        )

        def bytes_of_a_shift(mesh):
            shift = jax.shard_map(
                lambda x: lax.ppermute(x, "x", [(i, (i + 1) % 8) for i in range(8)]),
                mesh=mesh,
                in_specs=P("x"),
                out_specs=P("x"),
            )
            return pod.predict(shift, on(mesh, X, "x"))["link_bytes_total"]

        assert bytes_of_a_shift(pod.mesh((8,), ("x",))) == X.nbytes
        assert bytes_of_a_shift(Mesh(jax.devices(), ("x",))) > X.nbytes
