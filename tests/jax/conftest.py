import os

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
os.environ["JAX_PLATFORMS"] = "cpu"

import pytest
from differential import Podemu


@pytest.fixture
def podemu(tmp_path):
    return Podemu(tmp_path)
