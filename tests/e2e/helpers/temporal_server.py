"""Temporal's development server."""

import contextlib
import json
import os
import socket
import subprocess

import pytest
from harness import PROJECT, TIMEOUT, wait_for

TEMPORAL, WORKERS = PROJECT / "temporal/temporal", PROJECT / "tools/workers/temporal"


class Cluster:
    def __init__(self, base):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.env = {"PATH": os.environ["PATH"], "HOME": base, "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        self.env["TEMPORAL_ADDRESS"] = f"127.0.0.1:{self.port}"
        self.started = []

    def start(self, *argv, **env):
        self.started.append(subprocess.Popen(argv, env=self.env | env, stdin=subprocess.DEVNULL))
        return self.started[-1]

    def cli(self, *arguments):
        argv = [TEMPORAL, *arguments, "--output", "json"]
        return subprocess.run(argv, env=self.env, capture_output=True, text=True, timeout=TIMEOUT, check=False)

    def workflow(self, verb, name, *options):
        done = self.cli("workflow", verb, "--workflow-id", name, *options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def begin(self, name, *steps):
        self.workflow(
            "start", name, "--type", "agent", "--task-queue", "agent", "--input", json.dumps(json.dumps(steps))
        )

    def question(self, name, command):
        def asked():
            (pending,) = json.loads(self.workflow("query", name, "--name", "pending"))["queryResult"]
            return pending.get("command") == command and pending["id"]

        return wait_for(asked, f"the question about '{command}'")

    def answer(self, name, question, allow):
        self.workflow("signal", name, "--name", "approval", "--input", json.dumps({"id": question, "allow": allow}))

    def result(self, name):
        return json.loads(json.loads(self.workflow("result", name))["result"])


@contextlib.contextmanager
def temporal_server(home):
    if not TEMPORAL.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("tools/setup test could not install Temporal")
    made = Cluster(home)
    quiet = ["--headless", "--log-level", "error", "--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
    try:
        server = made.start(TEMPORAL, "server", "start-dev", "--ip", "127.0.0.1", "--port", str(made.port), *quiet)
        wait_for(lambda: server.poll() is not None or made.cli("workflow", "count").returncode == 0, "Temporal")
        assert server.poll() is None
        yield made
    finally:
        for process in made.started:
            process.kill()
            process.wait()
