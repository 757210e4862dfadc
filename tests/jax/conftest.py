import os

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
os.environ["JAX_PLATFORMS"] = "cpu"

import pytest
from differential import BIN, Podemu


@pytest.fixture
def podemu(tmp_path):
    return Podemu(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    os.environ["PODEMU_HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ["PODEMU_BIN"] = str(BIN)
