"""What the benchmarks share."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

BIN = Path(os.environ["PODEMU_BIN"])
ROUNDS = 5


def podemu(flags: str, profile: bool = False) -> Any:
    command = [str(BIN / "podemu"), *flags.split(), "--json", "--quiet"]
    env = {**os.environ, **({"PODEMU_PROFILE": "1"} if profile else {})}
    return json.loads(subprocess.check_output(command, env=env))


def peer_seconds(*command: object) -> float:
    return float(subprocess.check_output([str(word) for word in command]))


def verdict(met: bool) -> str:
    return "" if met else "  MISSED"
