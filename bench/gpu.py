"""Times --mxu cuda beside bare cuBLAS and beside --mxu cpu. Run it with `make bench-gpu`."""

import statistics
import sys

from common import BIN, peer_seconds, podemu, verdict

ROUNDS = 3
WIDE = "run transformer --d-model 4096 --head-dim 128 --layers 1 --vocab 32000"


def resident_products() -> bool:
    print("resident products, TFLOP/s (goal: 90% of bare cuBLAS)")
    all_met = True
    for m, k, n in [*((n, n, n) for n in (4096, 5000, 8192, 16384)), (10000, 4100, 12000)]:
        flops = 2 * m * k * n
        calls = int(3e14 / flops)
        flags = f"run matmul --mxu cuda --slice 1x1x1 --m {m} --k {k} --n {n} --steps {calls}"
        # In turns, so that a change in the GPU's temperature hits both.
        rounds = [
            (podemu(flags)["host_step_seconds"], peer_seconds(BIN / "bare_cublas", m, k, n, calls))
            for _ in range(ROUNDS)
        ]
        ours, bare = (
            flops / 1e12 / statistics.median(times) for times in zip(*rounds, strict=True)
        )
        all_met &= ours >= 0.9 * bare
        print(
            f"  {f'{m}x{k}x{n}':18} podemu {ours:4.0f}  cuBLAS {bare:4.0f}"
            f"  {ours / bare:4.0%}{verdict(ours >= 0.9 * bare)}",
            flush=True,
        )
    return all_met


def training_step(flags: str) -> bool:
    cpu = podemu(f"{WIDE} {flags} --steps 3")["host_step_seconds"]
    report = podemu(f"{WIDE} {flags} --steps 7 --mxu cuda")
    ours, use, steps = report["host_step_seconds"], report["gpu"], report["steps"]
    print(
        f"  {flags}\n    CPU {cpu:6.2f} s  GPU {ours:5.2f} s  {cpu / ours:4.1f}x"
        f"{verdict(cpu >= 5 * ours)}\n"
        f"    a step has {use['products'] // steps} products on {use['name']},"
        f" {use['uploaded_bytes'] / steps / 1e9:.1f} GB up"
        f" and {use['downloaded_bytes'] / steps / 1e9:.1f} GB down;"
        f" each chip waits {use['wait_seconds'] / steps / report['chips']:.3f} s",
        flush=True,
    )
    return bool(cpu >= 5 * ours)


def training() -> bool:
    print("a training step of width 4,096 (goal: 5 times as fast as on the CPU)")
    cases = [
        "--slice 1x1x1 --seq 1024 --batch 8",
        "--slice 2x2x1 --seq 2048 --batch 8 --processes 1",
        "--slice 2x2x2 --seq 1024 --batch 16",
    ]
    return all([training_step(flags) for flags in cases])


if __name__ == "__main__":
    sys.exit(0 if all([resident_products(), training()]) else 1)
