"""A controller on a port. Here that is a port of the loopback address."""

import re
import shutil
import stat
from pathlib import Path

import grpc
import pytest
from harness import BIN, SMALL, eventually

FAIL = "/podemu.v1.Controller/Fail"
DESCRIBE = "/podemu.v1.Controller/DescribePod"
HEALTH = "/grpc.health.v1.Health/Check"
ENROL = "/podemu.v1.Jobs/Enrol"
A_FAULT = b"\x0a\x0apod/cube:1"


class Listening:
    def __init__(self, session, pod):
        self.pod = pod
        said = eventually(
            lambda: re.search(r"--controller (\S+)", pod.server.err.read_text()), "it"
        )
        self.address = said[1]
        self.folder = Path(session.env["PODEMU_HOME"]) / "credentials"
        self.token = (self.folder / "token").read_text().strip()

    def channel(self):
        trust = grpc.ssl_channel_credentials((self.folder / "certificate.pem").read_bytes())
        options = [("grpc.ssl_target_name_override", "podemu"), ("grpc.enable_http_proxy", 0)]
        return grpc.secure_channel(self.address, trust, options)


@pytest.fixture
def port(session, serve):
    return Listening(session, serve(flags="--listen 127.0.0.1:0"))


def call(channel, method, token, request=b""):
    metadata = [] if token is None else [("authorization", f"Bearer {token}")]
    return channel.unary_unary(method).future(request, metadata=metadata, timeout=30)


def listening_ports(session, process):
    lines = session.run("ss -Hlntp").stdout.splitlines()
    return [line.split()[3] for line in lines if f"pid={process.pid}," in line]


def test_by_default_a_controller_opens_no_port(session, serve):
    assert listening_ports(session, serve().server.process) == []


def test_every_call_needs_tls_and_the_token(session, port):
    assert len(listening_ports(session, port.pod.server.process)) == 1
    with port.channel() as channel:
        for token in (None, "", port.token[:-1], port.token[::-1], port.token + "0"):
            for method in (FAIL, HEALTH, ENROL):
                assert (
                    call(channel, method, token, A_FAULT).code() == grpc.StatusCode.UNAUTHENTICATED
                )
        with grpc.insecure_channel(port.address, [("grpc.enable_http_proxy", 0)]) as plain:
            assert call(plain, FAIL, port.token, A_FAULT).code() == grpc.StatusCode.UNAVAILABLE
        assert session.json("podctl faults")["faults"] == []
        assert call(channel, FAIL, port.token, A_FAULT).code() == grpc.StatusCode.OK
    assert len(session.json(f"podctl --controller {port.address} faults")["faults"]) == 1


def test_requests_past_the_limits_are_refused(session, port):
    brief = b"\x08\x01"
    with port.channel() as channel:
        strangers = [call(channel, DESCRIBE, "guess", brief) for _ in range(600)]
        assert {it.code() for it in strangers} == {grpc.StatusCode.UNAUTHENTICATED}
        huge = call(channel, FAIL, port.token, bytes(65 << 20))
        assert huge.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        calls = [call(channel, DESCRIBE, port.token, brief) for _ in range(3000)]
        refused = [it for it in calls if it.code() != grpc.StatusCode.OK]
        assert 0 < len(refused) <= 2500
        assert all("500 calls a second" in it.details() for it in refused)
    line = f"podctl --controller {port.address} status"
    eventually(lambda: session.run(line, status=None).returncode == 0, "the limit to pass")


def test_a_job_joins_by_the_port_and_nothing_shows_the_token(session, port):
    flags = f"{SMALL} --processes 2 --steps forever --pace 50ms --json"
    proxy = "env http_proxy=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9"
    job = session.start(f"{proxy} podemu run {flags} --controller {port.address}")
    session.after_steps(2)
    for pid, settings in session.processes().items():
        assert port.token not in "".join(settings) + Path(f"/proc/{pid}/cmdline").read_text()
    session.run(f"{proxy} podctl --controller {port.address} cancel")
    assert job.report()["steps"] >= 2
    files = [file for file in session.folder.rglob("*") if file.is_file()]
    assert [it for it in files if port.token.encode() in it.read_bytes()] == [port.folder / "token"]
    for path in (port.folder, *port.folder.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_other_credentials_get_an_error_with_the_remedy(session, port):
    other = session.folder / "other"
    line = f"env PODEMU_HOME={other} podctl --controller {port.address} fail pod/cube:1"
    assert "copy `credentials`" in session.run(line, status=2).stderr
    session.run(f"env PODEMU_HOME={other} podemu run matmul --slice 1x1x1 --listen 127.0.0.1:0")
    assert "has its certificate" in session.run(line, status=1).stderr
    shutil.copy(port.folder / "certificate.pem", other / "credentials")
    assert "refuses your token" in session.run(line, status=1).stderr
    assert session.json("podctl faults")["faults"] == []


def test_another_user_can_neither_read_the_token_nor_command(session, port, as_root):
    for folder in (session.folder, *session.folder.parents[:2], port.folder.parent):
        folder.chmod(folder.stat().st_mode | 0o005)
    podctl = shutil.copy(BIN / "podctl", session.folder)
    stranger = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    session.run(f"{stranger} ls {port.folder.parent}")
    assert "denied" in session.run(f"{stranger} cat {port.folder}/token", status=1).stderr
    for address in (port.address, port.pod.address):
        session.run(f"{stranger} {podctl} --controller {address} fail pod/cube:1", status=2)
    assert session.json("podctl faults")["faults"] == []


def test_a_taken_port_and_an_emptied_token_are_refused(session, port):
    second = f"podemu serve --state {session.folder}/second --listen"
    assert "cannot listen on" in session.run(f"{second} {port.address}", status=2).stderr
    (port.folder / "token").write_text("\n")
    assert "holds no token" in session.run(f"{second} 127.0.0.1:0", status=2).stderr


@pytest.mark.parametrize("listen", ["65536", "yes", "-1", "a b:1", "unix:/tmp/x:1"])
def test_a_malformed_port_is_refused(session, listen):
    assert "--listen takes" in session.run(f"podemu serve '--listen={listen}'", status=2).stderr
