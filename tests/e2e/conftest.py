"""Fixtures for the end-to-end tests."""

import pytest
from flow_model import model_flow  # noqa: F401 (a fixture)
from flowing import flow, parrot  # noqa: F401 (fixtures)
from harness import Jail
from servers import serve  # noqa: F401 (a fixture)
from serving import service  # noqa: F401 (a fixture)
from sessions import session, stop_sessions  # noqa: F401 (a fixture)
from staged import either_state  # noqa: F401 (a fixture)
from verbs import verb  # noqa: F401 (a fixture)
from web import nginx, pki, site  # noqa: F401 (fixtures)


def pytest_addoption(parser):
    parser.addoption("--seeds", default="1-4", metavar="FIRST-LAST", help="for test_*_property.py")
    parser.addoption("--soak", type=int, default=600, metavar="CALLS", help="how many calls test_service_soak.py makes")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """These folders test what has no code for one user alone. A test of secrets needs root and the plain build."""
    for item in items:
        is_shared = item.path.parent.name in ("clients", "flow", "gateway", "manual", "mcp", "service")
        if is_shared and item.path.name != "test_secrets.py" and not item.get_closest_marker("heavy"):
            item.add_marker("twice")


@pytest.fixture
def jail(tmp_path):
    made = Jail(tmp_path)
    yield made
    made.stop_all()
    stop_sessions(made)
