"""The `podemu` program, which does all the emulating."""

import importlib.metadata
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

REFUSED = 2
CANNOT_LOAD = 127
# Keywords that read better in the plural than their flags do.
SINGULAR = {"faults": "fault", "heals": "heal", "rewires": "rewire", "events": "event"}


class BadInput(ValueError):
    """podemu refused something, and is as it was before."""


class JobFailure(RuntimeError):
    """The job has ended, and the arrays on its chips are gone."""


def program() -> str:
    """The one in PODEMU_BIN, or else the one that was installed with this package."""
    if folder := os.environ.get("PODEMU_BIN"):
        candidates = [Path(folder, "podemu")]
    else:
        files = importlib.metadata.files("podemu") or []
        candidates = [Path(file.locate()) for file in files if file.name == "podemu"]
    if not any(file.is_file() for file in candidates):
        raise JobFailure(
            "the program `podemu` is missing; install the wheel, or correct PODEMU_BIN"
        )
    return str(candidates[0].resolve())


def as_flags(options: Mapping[str, Any]) -> list[str]:
    flags = []
    for key, given in options.items():
        flag = "--" + SINGULAR.get(key, key).replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                flags.append(flag if value is True else f"{flag}={value}")
    return flags


def failure(status: int, errors: str) -> Exception:
    """The error for a `podemu` that has ended with that status and standard error."""
    message = errors.rpartition("podemu: ")[2].strip() or f"podemu ended with status {status}"
    if status == CANNOT_LOAD:
        return JobFailure(
            f"podemu cannot start: {message}. Install that library; "
            "docs/installing.md lists the packages"
        )
    return BadInput(message) if status == REFUSED else JobFailure(message)


def output_of(*arguments: str) -> str:
    done = subprocess.run([program(), *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise failure(done.returncode, done.stderr)
    return done.stdout
