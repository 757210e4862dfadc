"""Times the controller: wiring, live faults, a long queue, and checkpoints."""

import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import BIN, ROUNDS, podemu, verdict


@contextlib.contextmanager
def running(*command: object) -> Iterator[Path]:
    """A program in the background, in a home of its own."""
    with tempfile.TemporaryDirectory(dir=BIN) as home:
        env = {**os.environ, "PODEMU_HOME": home}
        words = [str(word) for word in (BIN / "podemu", *command, "--quiet")]
        process = subprocess.Popen(words, env=env, stdout=subprocess.DEVNULL)
        try:
            while not list(Path(home).glob("controllers/*")):
                time.sleep(0.05)
            yield Path(home)
        finally:
            process.terminate()
            process.wait()


def podctl(home: Path, line: str) -> tuple[float, Any]:
    """The whole command's seconds, and its answer."""
    command = [str(BIN / "podctl"), *line.split(), "--json"]
    env = {**os.environ, "PODEMU_HOME": str(home)}
    started = time.monotonic()
    output = subprocess.check_output(command, env=env, stderr=subprocess.DEVNULL)
    return time.monotonic() - started, json.loads(output)


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds) * 1e3:6.1f}  worst {max(seconds) * 1e3:6.1f}"


def wiring() -> bool:
    print("wiring 4,096 chips, with discovery and preflight, ms (goal: under 50)")
    runs = [subprocess.check_output(BIN / "plan_wiring").split() for _ in range(ROUNDS)]
    all_met = True
    for name, column in zip(
        ("place 16x16x16", "rewire to 8x16x32"), zip(*runs, strict=True), strict=True
    ):
        seconds = [float(cell) for cell in column]
        all_met &= max(seconds) < 0.05
        print(f"  {name:36} {spread(seconds)}{verdict(max(seconds) < 0.05)}")
    return all_met


def live_faults() -> bool:
    print("`podctl fail` until 8 processes confirm it, ms (goal: under 100)")
    all_met = True
    for flags in ["--pace 1s", "", "--d-model 512", "--d-model 1024 --layers 4"]:
        with running("run", "transformer", "--steps", "forever", *flags.split()) as home:
            while podctl(home, "status")[1]["jobs"][0]["steps_done"] < 1:
                time.sleep(0.1)
            seconds = []
            for number in range(1, 21):
                taken, fault = podctl(home, "fail link:0,0,0:+x")
                seconds.append(taken if fault["state"] == "active" else float("inf"))
                podctl(home, f"heal {number}")
                time.sleep(0.037 * number % 0.2)
        met = max(seconds) < 0.1
        all_met &= met
        print(f"  {flags or 'defaults':36} {spread(seconds)}{verdict(met)}")
    return all_met


def long_queue() -> bool:
    print("20 clients and 1,000 queued jobs, whole commands, ms (goal: each under 1,000)")
    with running("serve") as home, ThreadPoolExecutor(20) as clients:
        # With one cube drained, a job for the whole pod stays in the queue.
        podctl(home, "drain pod/cube:0")
        files = []
        for number in range(1000):
            files.append(home / f"{number}.yaml")
            job = {"workload": "matmul", "slice": "16x16x16", "priority": number % 7}
            files[-1].write_text(json.dumps({**job, "name": f"job{number}"}))
        batches = {
            "submit": [f"submit {file}" for file in files],
            "status of all": ["status"] * 100,
            "status of one": [f"status --job job{number}" for number in range(200)],
            "fail a part": [f"fail pod/host:{number % 64}:{number // 64}" for number in range(200)],
            "cancel": [f"cancel job{number}" for number in range(200)],
        }
        all_met = True
        for name, lines in batches.items():
            started = time.monotonic()
            seconds = list(clients.map(lambda line: podctl(home, line)[0], lines))
            rate = len(lines) / (time.monotonic() - started)
            all_met &= max(seconds) < 1
            print(f"  {name:24} {rate:4.0f} a second {spread(seconds)}{verdict(max(seconds) < 1)}")
    return all_met


def checkpoints() -> None:
    print("a checkpoint of 8 processes, beside one write and fsync of as many bytes")
    flags = "run transformer --d-model 1024 --layers 2 --seq 8 --steps 6"
    with tempfile.TemporaryDirectory(dir=BIN) as folder:
        plain = podemu(flags)["host_seconds"]
        saving = podemu(f"{flags} --checkpoint-dir {folder} --checkpoint-every 1")["host_seconds"]
        data = b"".join(file.read_bytes() for file in Path(folder).glob("step-00000006/*"))
        started = time.monotonic()
        with (Path(folder) / "bare").open("wb") as bare:
            bare.write(data)
            os.fsync(bare.fileno())
        peer = time.monotonic() - started
    ours = (saving - plain) / 6
    print(f"  {len(data) >> 20} MiB  podemu {ours * 1e3:.0f} ms  bare {peer * 1e3:.0f} ms")


def goals() -> bool:
    met = [wiring(), live_faults(), long_queue()]
    checkpoints()
    return all(met)


if __name__ == "__main__":
    raise SystemExit(0 if goals() else 1)
