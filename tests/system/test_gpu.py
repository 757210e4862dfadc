import contextlib
import ctypes
import os
import shutil
import signal

import pytest
from harness import BIN, SMALL, eventually

needs_gpu = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="this host has no NVIDIA GPU")
WIDE = "podemu run transformer --slice 2x2x1 --layers 1 --d-model 1024 --seq 256 --steps 6"


@contextlib.contextmanager
def gpu_with_only(free_bytes):
    """Takes the rest of the first GPU's memory, as another user's job would."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context, memory, free, total = ctypes.c_void_p(), *(ctypes.c_uint64() for _ in range(3))
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_uint64(free.value - free_bytes)) == 0
    try:
        yield
    finally:
        cuda.cuMemFree_v2(memory)
        cuda.cuDevicePrimaryCtxRelease_v2(0)


@pytest.mark.parametrize("processes", [1, 4])
def test_without_a_gpu_it_is_refused_and_nothing_is_left_running(session, processes):
    session.env["CUDA_VISIBLE_DEVICES"] = ""
    done = session.run(f"podemu run {SMALL} --mxu cuda --processes {processes}", status=2)
    assert done.stderr.count("--mxu cuda cannot run on") == 1
    assert "--mxu cpu needs no GPU" in done.stderr
    eventually(lambda: not session.processes(), "the processes to end")


def test_predict_needs_no_gpu(session):
    session.env["CUDA_VISIBLE_DEVICES"] = ""
    line = f"podemu predict {SMALL}"
    assert session.json(f"{line} --mxu CUDA --gpu-memory 1GiB") == session.json(line)


@needs_gpu
def test_the_tests_of_the_mxu_pass_on_the_gpu(session):
    session.env["PODEMU_TEST_MXU"] = "cuda"
    files = "*gpu_test*,*numerics_test*,*random_programs_test*,*gradients_test*"
    session.run(f"{BIN}/core_tests --source-file={files}")


@needs_gpu
def test_training_follows_the_cpu_and_repeats_whatever_befalls_it(session):
    cpu = session.json(f"{WIDE} --processes 1")
    gpu = session.json(f"{WIDE} --processes 1 --mxu cuda")
    assert gpu["gpu"]["products"] > 0 and "gpu" not in cpu
    assert gpu["emulated_seconds"] == cpu["emulated_seconds"]
    assert gpu["loss"] == pytest.approx(cpu["loss"], rel=1e-2)
    for flags in [
        "--processes 4",
        "--processes 2 --gpu-memory 20MiB",
        "--checkpoint-every 2 --fault link:0,0,0:+x@step=1 --fault chip:1,1,0@step=3",
    ]:
        assert session.json(f"{WIDE} --mxu cuda {flags}")["digest"] == gpu["digest"], flags

    job = session.start(f"{WIDE} --mxu cuda --checkpoint-every 2 --pace 500ms --json")
    session.after_steps(3)
    os.kill(session.rank(2), signal.SIGKILL)
    assert [recovery["kind"] for recovery in job.report()["recoveries"]] == ["restart"]
    assert job.report()["digest"] == gpu["digest"]


@needs_gpu
def test_a_checkpoint_from_a_gpu_resumes_on_the_cpu_with_a_remark(session):
    line = f"{WIDE} --processes 1 --checkpoint-dir {session.folder}/saved"
    session.run(f"{line} --mxu cuda --steps 2")
    assert "another order" not in session.run(f"{line} --mxu cuda --steps 4").stderr
    assert "another order" in session.run(line).stderr


@needs_gpu
def test_a_full_gpu_streams_and_gives_the_same_bits(session):
    line = "podemu run matmul --slice 2x2x1 --processes 1 --mxu cuda --m 9000 --k 2048 --n 16000"
    roomy = session.json(line)
    with gpu_with_only(2 << 30):
        full = session.json(line)
    assert roomy["gpu"]["streamed_arrays"] == 0 < full["gpu"]["streamed_arrays"]
    assert full["digest"] == roomy["digest"]
    with gpu_with_only(200 << 20):
        assert "free some of its memory" in session.run(line, status=1).stderr
