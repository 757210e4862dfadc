"""Runs the built programs as a user would, and keeps track of the processes that this starts."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

BIN = Path(os.environ.get("PODEMU_BIN", Path(__file__).parents[2] / "build" / "bin"))
MPIRUN = "mpirun --oversubscribe --allow-run-as-root --bind-to none"
SMALL = "transformer --slice 2x2x2 --layers 1 --d-model 64 --seq 32"
TINY = {"workload": "transformer", "layers": 1, "d-model": 64, "seq": 8, "processes": 1}


def eventually(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def in_namespaces(*flags):
    """The start of a command line that runs as root in new namespaces."""
    prefix = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), *flags]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this host does not allow new namespaces")
    return shlex.join(prefix)


class Background:
    def __init__(self, process, out, err):
        self.process, self.out, self.err = process, out, err

    def wait(self):
        return self.process.wait(timeout=90)

    def report(self):
        assert self.wait() == 0, self.err.read_text()
        return json.loads(self.out.read_text())


class Session:
    def __init__(self, folder):
        self.folder = folder
        self.mark = uuid.uuid4().hex
        self.started = []
        self.prefix = []  # Of every command, to run it on another host.
        self.env = {
            **os.environ,
            "PATH": f"{BIN}:{os.environ['PATH']}:/usr/sbin",
            "PODEMU_HOME": str(folder / "home"),
            "PODEMU_TEST_MARK": self.mark,
            "TMPDIR": str(folder),
        }

    def run(self, line, status=0):
        done = subprocess.run(
            self.prefix + shlex.split(line),
            env=self.env,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert status in (None, done.returncode), f"{line}\n{done.stdout}{done.stderr}"
        return done

    def json(self, line):
        return json.loads(self.run(f"{line} --json").stdout)

    def write(self, name, content):
        """A file of text, or else of JSON, which is YAML too."""
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def clean_digest(self, report, flags=""):
        """Of the tiny transformer, without faults, for as many steps."""
        job = self.write("clean.yaml", {**TINY, "slice": report["slice"], "steps": report["steps"]})
        return self.json(f"podemu run {job} {flags}")["digest"]

    def start(self, line):
        out, err = (self.folder / f"{len(self.started)}.{name}" for name in ("out", "err"))
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                self.prefix + shlex.split(line),
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self.started.append(process)
        return Background(process, out, err)

    def jobs(self):
        done = self.run("podctl status --json", status=None)
        return json.loads(done.stdout)["jobs"] if done.returncode == 0 else []

    def after_steps(self, steps):
        """The status of the only job, once it has done that many steps."""
        return eventually(
            lambda: [job for job in self.jobs() if job["steps_done"] >= steps], f"{steps} steps"
        )[0]

    def processes(self):
        """The environment of each live process that this session started, by its id."""
        found = {}
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                settings = path.read_text(errors="replace").split("\0")
                if f"PODEMU_TEST_MARK={self.mark}" in settings:
                    found[int(path.parent.name)] = settings
        return found

    def rank(self, number):
        wanted = f"OMPI_COMM_WORLD_RANK={number}"
        return next(pid for pid, settings in self.processes().items() if wanted in settings)

    def close(self):
        try:
            eventually(lambda: not self.processes(), "the job's processes to end", seconds=15)
        finally:
            for pid in self.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            for process in self.started:
                process.wait()


class Serving:
    """A standing controller of a session."""

    def __init__(self, session, flags=""):
        self.session, self.flags = session, flags
        self.start()

    def start(self):
        self.server = self.session.start(f"podemu serve {self.flags}")
        self.address = eventually(lambda: self.server.out.read_text().strip(), "the controller")

    def stop(self):
        self.server.process.terminate()
        assert self.server.wait() == 0, self.server.err.read_text()

    def submit(self, name, status=0, **keys):
        """A small transformer, unless the keys say otherwise."""
        job = {} if "workload" in keys else {**TINY}
        file = self.session.write(f"{uuid.uuid4().hex}.yaml", {**job, "name": name, **keys})
        return self.session.run(f"podctl submit {file}", status=status)

    def job(self, name):
        return self.session.json(f"podctl status --job {name}")["jobs"][0]

    def until(self, name, condition):
        def look():
            job = self.job(name)
            assert job["state"] != "failed", job["error"]
            return condition(job) and job

        return eventually(look, f"job {name}")

    def reaches(self, name, state):
        return self.until(name, lambda job: job["state"] == state)

    def steps_on(self, name, steps=2):
        goal = self.job(name)["steps_done"] + steps
        return self.until(name, lambda job: job["state"] == "running" and job["steps_done"] >= goal)

    def report(self, name):
        self.until(name, lambda job: job["state"] in ("finished", "cancelled"))
        return self.session.json(f"podctl report {name}")

    def cancel(self, name):
        self.session.run(f"podctl cancel {name}")
        return self.report(name)

    def events(self):
        return self.session.run("podctl events").stdout


def kinds(report, key="recoveries"):
    return [entry["kind"] for entry in report[key]]
