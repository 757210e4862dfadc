"""Times lookups and updates beside PyTorch, and predictions of a whole pod's."""

import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import BIN, peer_seconds, podemu, verdict

ROWS = 1_000_000
IDS_IN_ALL = 1 << 23
ROUNDS = 3
MOST_STEPS = 1000
TORCH = Path(__file__).with_name("torch_embedding.py")
# With glibc's defaults PyTorch spends much of its time on fresh pages for its gradients.
KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 31)}


def write_ids(path: Path, exponent: float) -> None:
    random = np.random.default_rng(0)
    chances = np.arange(1, ROWS + 1) ** -exponent
    ranks = random.choice(ROWS, IDS_IN_ALL, p=chances / chances.sum())
    random.permutation(ROWS)[ranks].tofile(path)


def compare(ids: Path, width: int, samples: int, length: int, optimizer: str) -> float:
    flags = [ids, ROWS, width, samples, length, optimizer]
    steps = min(IDS_IN_ALL // (samples * length), MOST_STEPS)
    environment = [f"{name}={value}" for name, value in KEPT_MEMORY.items()]
    torch = ["env", *environment, sys.executable, "-W", "ignore", TORCH]
    # In turns, so that a change in the host's load hits both.
    rounds = [
        (peer_seconds(BIN / "embedding_step", *flags, steps), peer_seconds(*torch, *flags, 20))
        for _ in range(ROUNDS)
    ]
    ours, peer = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(
        f"  {ids.stem:8}{optimizer:8}{samples:5} x {length:<3}width {width:<4}"
        f"  podemu {ours * 1e3:6.2f}  PyTorch {peer * 1e3:6.2f}  {peer / ours:4.1f}x"
        f"{verdict(peer >= 2 * ours)}",
        flush=True,
    )
    return float(peer / ours)


def against_torch() -> bool:
    print("lookup and update on one chip, ms (goal: twice as fast as PyTorch's EmbeddingBag)")
    cases = [
        *itertools.product((16, 64, 256), [2048], [32], ("sgd", "adagrad", "adam")),
        (48, 16384, 1, "sgd"),
        (100, 512, 8, "sgd"),
    ]
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for name, exponent in [("uniform", 0.0), ("skewed", 1.05)]:
            ids = Path(folder, f"{name}.bin")
            write_ids(ids, exponent)
            ratios += [compare(ids, *case) for case in cases]
    return min(ratios) >= 2


def whole_commands() -> None:
    print("dlrm, seconds")
    for flags in [
        "run dlrm --slice 2x2x2",
        "run dlrm --slice 4x4x4",
        "predict dlrm --slice 4x4x8",
        "predict dlrm --slice 16x16x16 --rows 1000000000 --dim 128",
    ]:
        started = time.monotonic()
        podemu(flags)
        print(f"  {time.monotonic() - started:6.2f}  podemu {flags}")


def goals() -> bool:
    whole_commands()
    return against_torch()


if __name__ == "__main__":
    sys.exit(0 if goals() else 1)
