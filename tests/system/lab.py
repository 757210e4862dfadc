#!/usr/bin/python3
"""A login node and some hosts, each a set of namespaces with its own sshd, on one switch.

As a program, it runs its arguments on the login node.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BIN, Session, eventually

HOSTS = ("alpha", "beta", "gamma")
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate(("login", *HOSTS), 1)}


def require_daemon(name):
    if not Path("/usr/sbin", name).exists():
        pytest.skip(f"there is no {name}; `make daemons` installs it")


class Lab:
    """From here on, the session's commands run on the login node."""

    def __init__(self, session):
        self.session = session
        self.folder = session.folder / "lab"
        self.work = session.folder / "work"
        self.home = Path(session.env["PODEMU_HOME"])
        self.hostfile = session.write("hosts", "".join(f"{name} slots=1\n" for name in HOSTS))
        self.firsts = {}  # The first process of each node, with which all the others end.
        self.daemons = []
        for folder in (self.folder, self.work, self.home):
            folder.mkdir(exist_ok=True)
        for key in ("host", "user"):
            session.run(f"ssh-keygen -q -t ed25519 -N '' -f {self.folder / key}")
        names = "".join(
            f"{address} {name} {name}.lab.test\n" for name, address in ADDRESSES.items()
        )
        (self.folder / "names").write_text("127.0.0.1 localhost\n" + names)
        (self.folder / "known").write_text("* " + (self.folder / "host.pub").read_text())
        (self.folder / "ssh").write_text(
            f"IdentityFile {self.folder}/user\nUserKnownHostsFile {self.folder}/known\n"
            "KexAlgorithms curve25519-sha256\n"
        )
        (self.folder / "nsswitch").write_text("passwd: files\ngroup: files\nhosts: files\n")
        self.enter("login", "--net --uts --mount")
        self.on(
            "login",
            f"""hostname login; cd {self.folder}
            mount --bind names /etc/hosts; mount --bind ssh /etc/ssh/ssh_config
            mount --bind nsswitch /etc/nsswitch.conf; mount -t tmpfs tmpfs /run; mkdir /run/sshd
            ip link set lo up; ip link add switch address 02:00:00:00:01:00 up type bridge
            ip address add {ADDRESSES["login"]}/24 dev switch""",
        )
        session.prefix = [*self.prefix("login"), f"--wdns={self.work}"]

    def enter(self, name, namespaces):
        # A shell collects the orphans of its namespace.
        line = f"unshare {namespaces} sh -c 'echo up; sleep 1d & wait'"
        started = self.session.start(line)
        eventually(started.out.read_text, f"{name} to start")
        first = started.process.pid
        if "--fork" in namespaces:
            first = int(Path(f"/proc/{first}/task/{first}/children").read_text())
        self.firsts[name] = first

    def prefix(self, name):
        own = ["--net", "--uts", "--mount"] + ([] if name == "login" else ["--pid", "--ipc"])
        return ["nsenter", f"--target={self.firsts[name]}", *own]

    def on(self, name, script):
        done = subprocess.run(
            [*self.prefix(name), "sh", "-ec", script],
            env=self.session.env,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        assert done.returncode == 0, f"{script}\n{done.stderr}"
        return done.stdout

    def boot(self, name, shares_files=False, **variables):
        """Unless it shares files, it has its own, empty home and work folder."""
        self.enter(name, "--net --uts --mount --ipc --pid --fork --mount-proc")
        self.on(
            "login",
            f"""ip link delete {name} 2>/dev/null || true
            ip link add {name} up master switch type veth peer eth0 netns {self.firsts[name]}""",
        )
        names = ("PATH", "LD_LIBRARY_PATH", "PODEMU_HOME", "PODEMU_TEST_MARK")
        variables |= {key: self.session.env[key] for key in names if key in self.session.env}
        variables |= {"HOME": self.home, "TMPDIR": "/run"}
        settings = " ".join(f'"{key}={value}"' for key, value in variables.items())
        config = self.folder / f"{name}.sshd"
        config.write_text(
            f"HostKey {self.folder}/host\nAuthorizedKeysFile {self.folder}/user.pub\n"
            f"StrictModes no\nPidFile none\nSetEnv {settings}\n"
        )
        own = ["/dev/shm", "/run", *([] if shares_files else [self.work, self.home])]
        self.on(
            name,
            f"""hostname {name}; ip link set lo up
            ip link set eth0 address 02:00:00:00:00:0{HOSTS.index(name)} up
            ip address add {ADDRESSES[name]}/24 dev eth0
            for own in {shlex.join(map(str, own))}; do mount -t tmpfs tmpfs "$own"; done
            mkdir /run/sshd; /usr/sbin/sshd -f {config}
            until ss -Hlnt sport 22 | grep -q .; do sleep 0.01; done""",
        )

    def boot_all(self, **options):
        for name in HOSTS:
            self.boot(name, **options)
        return self

    def serve(self, name, line):
        """Starts a daemon, which ends with the lab."""
        self.daemons.append(self.session.start(f"{shlex.join(self.prefix(name))} {line}").process)

    def kill(self, name):
        os.kill(self.firsts.pop(name), signal.SIGKILL)

    def cut(self, name):
        """Its packets vanish, with no word to either end."""
        self.on("login", f"bridge link set dev {name} state 0")

    def part(self, one, other):
        """These two cannot reach each other, and all else works."""
        for name in (one, other):
            self.on("login", f"bridge link set dev {name} isolated on")

    def bytes_sent(self, name):
        row = self.on(name, "grep eth0: /proc/net/dev").split()
        return int(row[9])

    def close(self):
        groups = [daemon.pid for daemon in self.daemons] + [self.firsts.pop("login")]
        for name in list(self.firsts):
            self.kill(name)
        for group in groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        user = Session(Path(scratch))
        user.env["PODEMU_BIN"] = str(BIN)
        with contextlib.closing(user), contextlib.closing(Lab(user)) as lab:
            command = [*lab.boot_all().prefix("login"), f"--wdns={Path.cwd()}", *sys.argv[1:]]
            sys.exit(subprocess.run(command, env=user.env, check=False).returncode)
