"""Runs Python programs under tooljail-flow, with a scripted model behind it."""

import json

import pytest
from flowing import Flow
from harness import BIN, PROJECT
from model_server import ModelServer

PRELUDE = """
import json, os, subprocess, sys
from model_client import *
def tool(script, *options): subprocess.run(["tooljail", "call", "-q", *options, "--", "sh", "-c", script])
def flow(*words): return subprocess.run(["tooljail-flow", *words], stdout=subprocess.PIPE, text=True).stdout
"""


class ModelFlow(Flow):
    def __init__(self, jail, server):
        super().__init__(jail)
        self.server, self.env, self.base = server, jail.env, jail.base
        self.env |= server.env | {"PYTHONPATH": str(PROJECT / "tests/e2e/helpers"), "PATH": f"{BIN}:{self.env['PATH']}"}

    def agent(self, source, *options, name="a", status=0):
        (self.outside / f"{name}.py").write_text(PRELUDE + source)
        return self.run(["/usr/bin/python3", self.outside / f"{name}.py"], *options, name=name, status=status)

    def json(self, *arguments, status=0):
        return json.loads(self.cli(*arguments, "--json", status=status).stdout)

    def records(self, kind=None, run="a"):
        return super().records(kind, run)


def seen(done):
    """What model_client.call printed."""
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def model_flow(jail):
    with ModelServer() as server:
        yield ModelFlow(jail, server)
