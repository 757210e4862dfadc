"""Each op on one chip, over types and awkward shapes."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from differential import numbers
from jax import lax

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = ["bool", *INTEGERS, *FLOATS]


@pytest.fixture(autouse=True)
def with_64_bits():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def edges(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        small = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 100, -1, -2, -7, -100]
        wanted = [limits.min, limits.min + 1, limits.max, limits.max - 1, *small]
        return np.array([value for value in wanted if value >= limits.min], dtype)
    sizes = [0, 1e-3, 0.3, 0.5, 0.99, 1, 1.5, 2, 2.5, 3, 9.7, 60, 50000, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], jnp.dtype(dtype))


def each(names, *operands):
    return {name: getattr(lax, name)(*operands) for name in names.split()}


def pairs(x):
    return jnp.meshgrid(x, x, indexing="ij")


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_functions(podemu, dtype):
    def function(x):
        unary = "exp expm1 log log1p tanh logistic sqrt rsqrt cbrt sin cos tan erf erfc asin acos"
        return each(f"{unary} atan sinh cosh asinh acosh atanh", x)

    podemu.agrees(function, np.concatenate([edges(dtype), numbers(200, dtype, low=-4, high=4)]))
    podemu.agrees(lambda x: each("pow atan2 div rem", *pairs(x)), edges(dtype), slack=2)


@pytest.mark.parametrize("dtype", FLOATS)
def test_exact_float_functions(podemu, dtype):
    def function(x):
        found = each("neg abs sign floor ceil round is_finite", x)
        found |= each("add sub mul max min eq ne lt le gt ge", *pairs(x))
        found["even"] = lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)
        found["clamp"] = lax.clamp(x[2], x, x[9])
        found["next"] = lax.nextafter(x[1:13], x[2])
        return found, [lax.reduce_precision(x, *bits) for bits in [(5, 2), (4, 3), (8, 0), (3, 30)]]

    podemu.agrees(function, edges(dtype), slack=0)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_functions(podemu, dtype):
    def function(x):
        binary = "add sub mul div rem max min bitwise_and bitwise_or bitwise_xor eq ne lt le gt ge"
        shifts = "shift_left shift_right_logical shift_right_arithmetic"
        shifts += " mulhi" if hasattr(lax, "mulhi") else ""
        unary = "neg sign bitwise_not population_count clz" + (" abs" if dtype[0] == "i" else "")
        return each(f"{binary} {shifts}", *pairs(x)), each(unary, x), x**3, jnp.power(x, x % 5)

    podemu.agrees(function, edges(dtype))


@pytest.mark.parametrize("dtype", TYPES)
def test_conversions(podemu, dtype):
    def function(x, eight):
        # A v4 turns NaN into the largest integer, and the CPU into 0.
        whole = [jnp.where(x == x, x, x[0]).astype(other) for other in INTEGERS]
        others = [] if dtype == "bool" else [*INTEGERS, "float16", "float32", "float64"]
        bits = [lax.optimization_barrier(eight.view(other)).view("uint8") for other in others]
        return whole, [x.astype(other) for other in ["bool", *FLOATS]], bits

    podemu.agrees(function, edges(dtype), numbers((3, 8), dtype, low=1, high=3), slack=0)


def test_every_f16_survives_and_every_tie_rounds_to_even(podemu):
    def function(x):
        wide = x.astype("float32")
        middles = (wide[1:] + wide[:-1]) / 2
        return wide, wide.astype("float16"), middles.astype("float16"), x * x

    podemu.agrees(function, np.arange(1 << 16, dtype="uint16").view("float16"), slack=0)


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float32", "int64"])
def test_shapes(podemu, dtype):
    def function(x, start):
        zero = x[0, 0, 1]
        return (
            x.transpose(2, 0, 1).reshape(-1, 5),
            x[::-1, 1::2, ::-3],
            jnp.concatenate([x, x[:, :0], jnp.flip(x, 1)], 1),
            jnp.broadcast_to(x[:, :1], (2, 3, 4, 17)),
            [
                lax.pad(x, zero, [(1, 0, 0), edge, (0, 2, 1)])
                for edge in [(-1, -2, 0), (-2, 3, 2), (-9, 9, 0)]
            ],
            lax.pad(x[:0], zero, [(1, 1, 3), (0, 0, 0), (0, 0, 0)]),
            jnp.pad(x, 2, "reflect"),
            jnp.tril(x),
            jnp.roll(x, start[1], 2),
            jnp.tile(x, (1, 2, 1)),
            lax.dynamic_slice(x, start, (2, 2, 9)),
            lax.dynamic_update_slice(x, x[:2, :3, :1], start),
            lax.dynamic_slice(x, (9, 1, 16), (2, 2, 9)),
            x[:0].sum(0),
            x,
            x,
        )

    podemu.agrees(function, numbers((3, 5, 17), dtype), np.array([-9, 2, 1 << 40]), slack=0)


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int32", "uint64", "float16", "float32", "float64"]
)
@pytest.mark.parametrize("shape", [(3, 5, 7), (2, 1, 9001)])
def test_reductions(podemu, dtype, shape):
    def function(x):
        along = [(jnp.argmax(x, axis), jnp.argmin(x, axis), jnp.cumsum(x, axis)) for axis in (0, 2)]
        plain = [(x.sum(axes), x.max(axes), x.min(axes)) for axes in [0, 1, 2, (0, 2), None]]
        return (
            along,
            plain,
            x.prod(0),
            x.any(1),
            x.all(2),
            x - x.max(2, keepdims=True) if dtype != "bool" else 0,
        )

    podemu.agrees(function, numbers(shape, "int8", low=0, high=2).astype(dtype), slack=5)


def test_reductions_by_any_computation(podemu):
    def function(x, y):
        both = lax.reduce(
            (x, y), (0.0, 99), lambda a, b: (a[0] + b[0], jnp.minimum(a[1], b[1])), (0, 2)
        )
        return (
            both,
            lax.reduce(x, -np.inf, jnp.logaddexp, (1,)),
            lax.reduce(y, 1, lax.max, (2,)),
            lax.cumlogsumexp(x, 1),
            lax.cummax(y, 2, reverse=True),
            jnp.cumprod(x, 0),
            jnp.argmax(jnp.where(x > 1.5, np.nan, x), 2),
        )

    podemu.agrees(
        function, numbers((3, 11, 21), "float64"), numbers((3, 11, 21), "int64"), slack=100
    )


@pytest.mark.parametrize(
    "window",
    [
        {"window_dimensions": (1, 2, 2), "window_strides": (1, 2, 2), "padding": "VALID"},
        {"window_dimensions": (1, 3, 3), "window_strides": (1, 2, 1), "padding": "SAME"},
        {
            "window_dimensions": (2, 11, 13),
            "window_strides": (1, 11, 3),
            "padding": [(1, 0), (0, 2), (5, 1)],
        },
    ],
)
def test_windows_and_their_gradients(podemu, window):
    def function(x):
        largest = functools.partial(
            lax.reduce_window, init_value=-np.inf, computation=lax.max, **window
        )
        total = functools.partial(lax.reduce_window, init_value=0.0, computation=lax.add, **window)
        dilated = (
            largest(x, base_dilation=(1, 2, 1), window_dilation=(1, 1, 2))
            if window["padding"] != "SAME"
            else 0
        )
        slopes = [
            jax.grad(lambda x, pool=pool: (pool(x) ** 2).sum())(x) for pool in (largest, total)
        ]
        return largest(x), total(x), dilated, slopes, jax.jvp(largest, (x,), (x * 3,))

    podemu.agrees(function, numbers((2, 23, 29), "int8", high=9).astype("float32"))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "int64", *FLOATS])
def test_dots(podemu, dtype):
    def function(a, b):
        forms = ["bij,bjk->bik", "bij,bjk->ki", "bij,cjk->bick", "bij,bjk->b"]
        wide = "int32" if "8" in dtype else None
        found = [jnp.einsum(form, a, b, preferred_element_type=wide) for form in forms]
        return (
            found,
            a[0] @ b[0],
            a[0, 0] @ b[0, :, 0],
            a[0, :, :0] @ b[0, :0],
            jnp.outer(a[0, 0], b[0, 0]),
        )

    high = 100 if dtype in INTEGERS else 2
    podemu.agrees(
        function,
        numbers((3, 5, 33), dtype, high=high),
        numbers((3, 33, 7), dtype, 1, high=high),
        slack=3,
    )


@pytest.mark.parametrize(
    ("image", "kernel", "options"),
    [
        ((2, 9, 8, 3), (3, 3, 3, 5), {}),
        ((2, 9, 8, 4), (3, 2, 2, 6), {"window_strides": (2, 3), "feature_group_count": 2}),
        ((1, 7, 7, 4), (3, 3, 1, 8), {"rhs_dilation": (2, 1), "feature_group_count": 4}),
        ((2, 5, 4, 3), (2, 3, 3, 2), {"lhs_dilation": (2, 3), "padding": [(-1, 2), (0, 3)]}),
        ((4, 6, 5, 2), (1, 1, 2, 6), {"batch_group_count": 2}),
        (
            (3, 2, 11),
            (4, 2, 5),
            {"window_strides": (2,), "dimension_numbers": ("NCW", "OIW", "WNC")},
        ),
        (
            (1, 2, 4, 5, 3),
            (3, 2, 2, 2, 2),
            {"window_strides": (1, 2, 1), "dimension_numbers": None},
        ),
    ],
)
def test_convolutions_and_their_gradients(podemu, image, kernel, options):
    usual = {
        "window_strides": (1, 1),
        "padding": "SAME",
        "dimension_numbers": ("NHWC", "HWIO", "NHWC"),
    }
    convolve = functools.partial(lax.conv_general_dilated, **usual | options)

    def function(x, w):
        y, back = jax.vjp(convolve, x, w)
        return y, back(y), convolve(x.astype("int32"), w.astype("int32"))

    podemu.agrees(function, numbers(image), numbers(kernel, seed=1), slack=5)


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("mode", ["clip", "fill"])
def test_gathers_and_scatters(podemu, dtype, mode):
    def function(x, i):
        places = [
            np.s_[i],
            np.s_[:, i],
            np.s_[i, :, i.T[0, :, None]],
            np.s_[1:3, i[0], ::2],
            np.s_[i[:0]],
        ]
        found = []
        for place in places:
            at = x.at[place]
            rows = at.get(mode=mode, fill_value=7)
            changes = (at.add, at.subtract, at.max, at.min, at.multiply)
            found += [
                rows,
                at.set(1, mode=mode),
                [change(rows % 2, mode=mode) for change in changes],
            ]
        along = jnp.take_along_axis(x, abs(i[:, :, None]) % 5, 1)
        window = jax.vmap(lambda row, start: lax.dynamic_slice(row, start[:2], (2, 3)))(x, i)
        placed = jax.vmap(
            lambda row, start: lax.dynamic_update_slice(row, row[:2, :3] * 2, start[:2])
        )(x, i)
        return found, along, window, placed

    indices = np.array([[0, 3, -1], [9, 3, -20], [1, 1 << 20, 2], [2, 0, 3]])
    podemu.agrees(function, numbers((4, 5, 6), "int8").astype(dtype), indices, slack=0)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", *FLOATS])
def test_sorts(podemu, dtype):
    def function(x, y):
        return (
            jnp.sort(x, 0),
            jnp.argsort(x, 1),
            jnp.argsort(x, 1, descending=True),
            lax.sort((y, x, jnp.arange(x.size).reshape(x.shape)), 1, num_keys=2),
            lax.top_k(y, 4),
            lax.top_k(y.astype("float32"), y.shape[1]),
            jnp.searchsorted(jnp.sort(y[0]), y[1]),
            jnp.unique(y, size=7, fill_value=9),
        )

    x = np.random.default_rng(0).choice(edges(dtype), (6, 37))
    podemu.agrees(function, x, numbers((6, 37), "int32"), slack=0)


def test_loops_and_branches(podemu):
    def function(x, n):
        def cell(carry, row):
            state, other = carry
            return (other, jnp.tanh(state + row)), state.sum()

        def scanned(x):
            return lax.scan(cell, (x[0], x[1]), x, reverse=True)[1].sum()

        def collatz(n):
            def halve(s):
                return lax.cond(s[0] % 2 == 0, lambda: s[0] // 2, lambda: 3 * s[0] + 1), s[1] + 1

            return lax.while_loop(lambda s: s[0] != 1, halve, (n, 0))[1]

        branches = [jnp.sin, lambda x: x, lambda x: lax.fori_loop(0, n, lambda i, x: x + i, x)]
        return (
            jax.grad(scanned)(x[:5]),
            jax.grad(jax.checkpoint(scanned))(x),
            collatz(n),
            jax.vmap(collatz)(n + jnp.arange(4)),
            [lax.switch(n - shift, branches, x[0]) for shift in (24, 26, 27, 30)],
            lax.cond(n > 0, lambda: (x[:0], x[0]), lambda: (x[:0], -x[0])),
            lax.fori_loop(n, 3, lambda i, x: x * 2, x[0]),
            lax.fori_loop(0, 0, lambda i, x: x * 2, x[0]),
            lax.fori_loop(0, 3, lambda i, x: lax.fori_loop(0, i, lambda j, x: x + j + 1, x), x[0]),
        )

    podemu.agrees(function, numbers((3000, 3), "float64"), np.int32(27), slack=1000)


@pytest.mark.parametrize("is_64_bits", [False, True])
def test_random_numbers(podemu, is_64_bits):
    jax.config.update("jax_enable_x64", is_64_bits)
    random = jax.random

    def exact(seed):
        key, other = random.split(random.fold_in(random.key(seed), 3))
        bits = [random.bits(key, (3, 5), dtype) for dtype in ("uint8", "uint16", "uint32")]
        uniform = [random.uniform(other, (33,), dtype) for dtype in (float, "bfloat16", "float16")]
        return (
            bits,
            uniform,
            random.randint(key, (9,), -5, 99),
            random.permutation(key, 50),
            random.bernoulli(key, 0.3, (9,)),
        )

    def shaped(seed):
        key = random.key(seed)
        draws = [draw(key, (99,)) for draw in (random.normal, random.gumbel, random.exponential)]
        return (
            draws,
            random.truncated_normal(key, -2, 2, (9,)),
            random.gamma(key, 2.5, (9,)),
            random.categorical(key, draws[0]),
        )

    podemu.agrees(exact, np.int32(42), slack=0)
    podemu.agrees(shaped, np.int32(42), slack=10)
