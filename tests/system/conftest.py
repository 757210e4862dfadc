import os

import pytest
from harness import Serving, Session, in_namespaces
from lab import Lab, require_daemon


@pytest.fixture
def session(tmp_path):
    """A user with a home of their own. Fails the test if any of their processes outlives it."""
    user = Session(tmp_path)
    yield user
    user.close()


@pytest.fixture
def serve(session):
    """Starts a standing controller, with a pod of that many cubes."""
    servers = []

    def start(cubes=64, faults=(), flags=""):
        pod = session.write("pod.yaml", {"cubes": cubes, "faults": faults})
        servers.append(Serving(session, f"--pod {pod} {flags}"))
        return servers[-1]

    yield start
    for server in servers:
        if server.server.process.poll() is None:
            server.stop()


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")


@pytest.fixture
def lab(session, as_root):
    """A login node, with no hosts yet."""
    in_namespaces("--net", "--uts", "--mount", "--ipc", "--pid", "--fork")
    require_daemon("sshd")
    made = Lab(session)
    yield made
    made.close()
