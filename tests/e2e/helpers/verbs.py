"""Runs a test through both `tooljail run` and `tooljail call`."""

import pytest

AWAIT_GO = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture(params=["run", "call"])
def verb(request, jail, service):
    if request.param == "call":
        service.start()
        jail.env["TOOLJAIL_SOCKET"] = str(service.socket)
    return request.param
