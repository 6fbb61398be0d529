"""Fixtures for the tests that run in a guest."""

from pathlib import Path

import pytest
from harness import Jail
from sessions import session, stop_sessions  # noqa: F401 (a fixture)

if not Path("/vm/config").exists():
    pytest.exit("these tests change cgroups and sysctls, so they run only in a guest: use tests/guest/run")


@pytest.fixture
def jail(tmp_path):
    made = Jail(tmp_path)
    yield made
    made.stop_all()
    stop_sessions(made)
