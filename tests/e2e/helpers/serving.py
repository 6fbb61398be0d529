"""Starts `tooljail serve` and speaks its protocol, with nothing from tooljail's own clients."""

import contextlib
import itertools
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BIN, IS_ROOT, TIMEOUT, Result, wait_for

BUSY, KEY_REUSED, NOT_FOUND, NOT_PERMITTED, STORAGE_FAILED = range(-32001, -32006, -1)
PARSE_ERROR, INVALID_REQUEST, UNKNOWN_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602
SANITIZED = b"__asan_init" in (BIN / "tooljail-service").read_bytes()
FULL_SIZE = not IS_ROOT and not SANITIZED  # the long tests run whole in one of the suite's four passes


def sh(script, **params):
    return {"argv": ["sh", "-c", script], **params}


def gated(name, **params):
    """A call that notes its start in NAME.runs, and ends when the test makes NAME.go."""
    return sh(f"echo >>{name}.runs; until [ -e {name}.go ]; do sleep 0.02; done; echo {name}", **params)


def replayed(result):
    """What a request gets whose key has RESULT in the store."""
    message = "this is the stored result of the call that first had this key; it has not run again"
    notice = {"kind": "replayed", "paths": [], "message": message}
    return Result(result | {"notices": [*result["notices"], notice]})


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT)
        self.lines = self.socket.makefile("rb")
        self.ids = itertools.count(1)
        self.replies, self.events = {}, []
        try:
            self.socket.connect(str(path))
        except OSError:
            self.close()
            raise

    def send(self, method, **params):
        number = next(self.ids)
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        return number

    def read(self):
        line = self.lines.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError("the service closed the connection")
        return json.loads(line)

    def reply(self, number):
        while number not in self.replies:
            message = self.read()
            if message.get("method") == "event":
                self.events.append(message["params"])
            else:
                assert message["id"] not in self.replies, "answered twice"
                self.replies[message["id"]] = message
        return self.replies.pop(number)

    def result(self, number):
        reply = self.reply(number)
        assert "result" in reply, reply
        return reply["result"]

    def ask(self, method, **params):
        return self.result(self.send(method, **params))

    def run(self, **params):
        return Result(self.ask("run", **params))

    def refusal(self, method, **params):
        reply = self.reply(self.send(method, **params))
        assert "error" in reply, reply
        return reply["error"]["code"], reply["error"]["message"]

    def close(self):
        self.lines.close()
        self.socket.close()


class Service:
    """Its root is the jail's workdir."""

    def __init__(self, jail):
        self.jail, self.root = jail, jail.work
        self.socket, self.state = jail.base / "s", jail.base / "state"
        self.policies, self.said = jail.base / "policies", jail.base / "said"
        self.process, self.clients = None, []

    def policy(self, text, name="default"):
        self.policies.mkdir(exist_ok=True)
        (self.policies / f"{name}.yaml").write_text(text)

    def arguments(self, *options):
        chosen = ["--policies", self.policies] if self.policies.exists() else []
        return ["serve", "--socket", self.socket, "--root", self.root, "--state", self.state, *chosen, *options]

    def start(self, *options, **settings):
        """Returns a client."""
        before = self.stderr().count("listening on")
        with self.said.open("a") as said:
            self.process = self.jail.start(
                *self.arguments(*options), stdout=subprocess.DEVNULL, stderr=said, **settings
            )
        wait_for(lambda: self.stderr().count("listening on") > before or self.process.poll() is not None, "a start")
        assert self.process.poll() is None, self.stderr()
        return self.connect()

    def stderr(self):
        return self.said.read_text() if self.said.exists() else ""

    def hear(self, text):
        wait_for(lambda: text in self.stderr(), f"the service to say '{text}'")

    def connect(self):
        self.clients.append(Client(self.socket))
        return self.clients[-1]

    def await_runs(self, name, count=1):
        wait_for(lambda: self.runs(name) >= count, f"{name} to start")

    def runs(self, name):
        record = self.root / f"{name}.runs"
        return record.stat().st_size if record.exists() else 0

    def release(self, name):
        (self.root / f"{name}.go").touch()

    def supervisors(self):
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def log(self, *filters):
        done = self.jail.cli("log", "--json", "--state", self.state, *filters)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """By its own way out, so that a sanitizer gets to look for leaks."""
        while self.clients:
            self.clients.pop().close()
        if self.process and self.process.poll() is None:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(2)
            self.process.terminate()
            assert self.process.wait(TIMEOUT) == 0, self.stderr()
        assert "Sanitizer" not in self.stderr() and "runtime error" not in self.stderr(), self.stderr()


@pytest.fixture
def service(jail):
    made = Service(jail)
    yield made
    made.stop()


def spare(service):
    """Waits until the spare is the service's only child and has its network, and returns it and its init."""

    def ready():
        try:
            (supervisor,) = service.supervisors()
            (init,) = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
            return os.readlink(f"/proc/{init}/ns/net") != os.readlink("/proc/self/ns/net") and (supervisor, int(init))
        except (ValueError, OSError):
            return None

    return wait_for(ready, "a spare")
