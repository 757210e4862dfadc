import os

import pytest
from harness import Session


@pytest.fixture
def session(tmp_path):
    """A user with a home of their own. Fails the test if any of their processes outlives it."""
    user = Session(tmp_path)
    yield user
    user.close()


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")
