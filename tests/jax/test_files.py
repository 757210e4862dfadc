"""What `podemu run FILE.hlo` reads and writes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from differential import numbers
from safetensors.numpy import save_file

X = numbers((3, 5), "int8", high=9)
PICKS = np.array([2, 0], "int32")
EXPECTED = (X * 2)[PICKS]


@pytest.fixture
def step(podemu):
    return podemu.export(lambda x, picks: (x * 2)[picks], X.astype(jnp.bfloat16), PICKS)[1]


@pytest.mark.parametrize(
    "x", [X.astype(jnp.bfloat16), X.astype(float), np.asfortranarray(X, "float32"), X]
)
def test_an_array_may_be_saved_as_numpy_would_by_default(podemu, step, x):
    _, [found] = podemu.results(f"{step} {podemu.inputs([x, PICKS.astype(int)])}")
    np.testing.assert_array_equal(found, EXPECTED)


@pytest.mark.parametrize("names", [("a", "b"), ("2", "10")])
def test_safetensors_go_by_name_or_number(podemu, step, names):
    save_file(dict(zip(names, (X, PICKS), strict=True)), podemu.folder / "both.safetensors")
    _, [found] = podemu.results(f"{step} --input both.safetensors")
    np.testing.assert_array_equal(found, EXPECTED)


def test_names_that_sort_in_two_ways_are_refused(podemu, step):
    save_file({"a.2": X, "a.10": PICKS}, podemu.folder / "both.safetensors")
    assert "0, 1, 2" in podemu.command(f"run {step} --input both.safetensors", status=2).stderr


def test_text_from_another_editor_and_a_job_file_give_the_same(podemu, step):
    folder = podemu.folder / "My Job"
    folder.mkdir()
    (folder / "Step.HLO").write_bytes(
        b"\xef\xbb\xbf\r\n" + step.read_bytes().replace(b"\n", b"\r\n")
    )
    np.save(folder / "x", X)
    np.save(folder / "picks", PICKS)
    (folder / "job.yaml").write_text(
        "workload: Step.HLO\ninputs: [x.npy, picks.npy]\noutput: out\n"
    )
    podemu.command("run 'My Job/job.yaml' --slice 2x2x1")
    np.testing.assert_array_equal(np.load(folder / "out" / "0.npy"), EXPECTED)


@pytest.mark.parametrize(
    ("arrays", "complaint"),
    [
        ([X], "takes 2 arrays, and --input gives 1"),
        ([X.T, PICKS], "is s8[5,3], and parameter 0"),
        ([X, PICKS.astype(float)], "convert it first"),
        ([X, np.array([1, 1 << 40])], "do not fit that type"),
        ([X.astype(">f4"), PICKS], "little-endian"),
        ([X.astype(complex), PICKS], "'<c16'"),
    ],
)
def test_wrong_inputs_are_named(podemu, step, arrays, complaint):
    assert complaint in podemu.command(f"run {step} {podemu.inputs(arrays)}", status=2).stderr


def test_a_file_that_is_cut_short_is_refused(podemu, step):
    np.save(podemu.folder / "x.npy", X)
    save_file({"x": X}, podemu.folder / "x.safetensors")
    for name in ("x.npy", "x.safetensors"):
        whole = (podemu.folder / name).read_bytes()
        for length in (0, 3, 6, 7, 9, 40, len(whole) - 1):
            (podemu.folder / "cut").write_bytes(whole[:length])
            assert (
                "cut cannot be read" in podemu.command(f"run {step} --input cut", status=2).stderr
            )


def test_results_never_replace_inputs(podemu, step):
    np.save(podemu.folder / "0.npy", X)
    line = f"run {step} --input 0.npy {podemu.inputs([PICKS])} --output ."
    assert "would replace the input" in podemu.command(line, status=2).stderr


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int64", "uint64"])
def test_a_checkpoint_resumes_only_with_its_own_inputs(podemu, dtype):
    x = numbers(9, dtype, low=1, high=9)
    with jax.enable_x64():
        _, file = podemu.export(lambda x, y: x + y, x, x, donate_argnums=0)
    line = f"{file} --checkpoint-dir saved"
    inputs = podemu.inputs([x, x])
    podemu.command(f"run {line} {inputs} --steps 2")
    np.testing.assert_array_equal(podemu.results(f"{line} {inputs} --steps 3")[1][0], x + x + x + x)
    podemu.command(f"run {line} {podemu.inputs([x, x + x])} --steps 4", status=2)


def test_an_overflow_of_hbm_names_the_line_of_python(podemu):
    def too_large(x):
        return jnp.sort(x @ x.T).sum()

    file = podemu.folder / "large.hlo"
    lowered = jax.jit(too_large).lower(jax.ShapeDtypeStruct((100_000, 8), "float32"))
    file.write_text(lowered.as_text("hlo", debug_info=True))
    line = too_large.__code__.co_firstlineno + 1
    assert (
        f"dot_general (test_files.py:{line})" in podemu.command(f"predict {file}", status=2).stderr
    )


def test_what_is_timed_roughly_or_left_out_is_said(podemu):
    def function(n):
        jax.debug.print("{}", n)
        return jax.lax.fori_loop(0, n, lambda i, total: total + i, 0)

    notices = " ".join(podemu.agrees(function, np.int32(5))["notices"])
    assert "timed as one trip" in notices and "calls back into Python" in notices


def test_the_text_of_a_compiled_function_sorts_floats_by_their_bits(podemu):
    x = numbers((4, 9))
    x[0, :3] = np.nan, -np.inf, 0
    (podemu.folder / "sort.hlo").write_text(jax.jit(jnp.sort).lower(x).compile().as_text())
    _, found = podemu.results(f"sort.hlo {podemu.inputs([x])}")
    np.testing.assert_array_equal(found[0], np.sort(x))


def test_devices_may_lie_on_any_chips(podemu):
    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), jax.P("x"))
    x = numbers((8, 64))

    def bytes_with(flags):
        report = podemu.agrees(lambda x: jnp.roll(x, 1, 0), x, flags=flags, in_shardings=rows)
        return report["link_bytes_total"]

    assert bytes_with("--mesh x=8") < bytes_with("") <= bytes_with("--devices 0,7,1,6,2,5,3,4")
    file = next(podemu.folder.glob("dump*/*after_spmd-partitioning*"))
    for flags, words in [
        ("--devices 0,1,2", "each once"),
        ("--devices 0,0,1,2,3,4,5,6", "each once"),
        ("--devices 0,x", "'x'"),
        ("--mesh x=4", "product is 8"),
    ]:
        assert words in podemu.command(f"predict {file} {flags}", status=2).stderr


def test_asynchronous_collectives(podemu):
    (podemu.folder / "async.hlo").write_text("""HloModule async, replica_count=2
add {
  a = s32[] parameter(0)
  b = s32[] parameter(1)
  ROOT sum = s32[] add(a, b)
}
ENTRY main {
  id = u32[] replica-id()
  number = s32[] convert(id)
  x = s32[1] broadcast(number), dimensions={}
  p = (s32[1], s32[1], u32[], u32[]) collective-permute-start(x), source_target_pairs={{0,1},{1,0}}
  swapped = s32[1] collective-permute-done(p)
  g = (s32[1], s32[2]) all-gather-start(swapped), replica_groups={}, dimensions={0}
  both = s32[2] all-gather-done(g)
  r = s32[2] all-reduce-start(both), replica_groups={}, to_apply=add
  ROOT twice = s32[2] all-reduce-done(r)
}
""")
    assert podemu.results("async.hlo --processes 1")[1][0].tolist() == [2, 0]
