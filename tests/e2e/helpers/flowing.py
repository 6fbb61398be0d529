"""Runs tooljail-flow as a user would, and reads its ledger with nothing of tooljail's."""

import contextlib
import copy
import http.server
import json
import sqlite3
import subprocess
import textwrap
import threading
from pathlib import Path

import pytest
from harness import BIN, PROJECT

SUSPENDED, REFUSED, OVER_BUDGET = 75, 125, 137
MADE_UP_KEY = "sk-made-up-0123456789abcdef"
POLICIES = {
    "default": "workdir: {mode: staged, commit: on-success}",
    "direct": "workdir: {mode: write}",
    "look": "workdir: {mode: read}",
    "publish": "approval: ask",
    "review": "workdir: {mode: staged, commit: ask}",
}
PRELUDE = """\
import json, os, sys, time, urllib.request
import tooljail
client = tooljail.Client()
def sh(script, **rest):
    return client.run(["sh", "-c", script], **rest)
def model(prompt):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}]}).encode()
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""


class Flow:
    def __init__(self, jail):
        self.jail, self.work, self.outside = jail, jail.work, jail.outside
        self.ledger = jail.home / ".local/state/tooljail/flow/ledger.db"
        self.policies = jail.base / "policies"
        self.policies.mkdir(exist_ok=True)
        for name, text in POLICIES.items():
            self.policy(name, text)
        jail.env |= {"OUT": str(jail.outside), "PYTHONPATH": str(PROJECT / "tools/clients/python")}
        jail.env["PYTHONDONTWRITEBYTECODE"] = "1"
        self.runner = copy.copy(jail)  # which shares its environment and its list of processes
        self.runner.program = BIN / "tooljail-flow"

    def policy(self, name, text):
        (self.policies / f"{name}.yaml").write_text(text)

    def cli(self, *arguments, status=0, **settings):
        done = self.runner.cli(*arguments, **settings)
        assert status in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        return done

    def start(self, *arguments, **settings):
        return self.runner.start(*arguments, **settings)

    def script(self, text, name="program"):
        (self.outside / name).write_text(textwrap.dedent(text))
        return ["sh", "-e", self.outside / name]

    def python(self, text, name="program"):
        (self.outside / name).write_text(PRELUDE + textwrap.dedent(text))
        return ["python3", "-u", self.outside / name]

    def arguments(self, program, *options, name="r"):
        service = [] if "--socket" in options else ["--policies", self.policies]
        return ["run", "--id", name, *service, *options, "--", *program]

    def run(self, program, *options, name="r", **settings):
        return self.cli(*self.arguments(program, *options, name=name), **settings)

    def records(self, kind=None, run="r"):
        with contextlib.closing(sqlite3.connect(f"file:{self.ledger}?mode=ro", uri=True)) as db:
            rows = db.execute("SELECT kind, body, hash FROM records WHERE run = ? ORDER BY seq", [run]).fetchall()
        return [{**json.loads(body), "kind": it, "hash": digest} for it, body, digest in rows if kind in (None, it)]


def descendants(pid):
    """Only of a process that the test started."""
    found = []
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            found += [int(child), *descendants(child)]
    return found


def command_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    return []


def processes_of_tests():
    """The tests have a PID namespace to themselves."""
    listed = subprocess.run(["ps", "-eo", "pid=,stat=,comm="], capture_output=True, text=True, check=True).stdout
    return {
        (pid, name) for pid, state, name, *_ in map(str.split, listed.splitlines()) if state[0] != "Z" and name != "ps"
    }


class Parrot(http.server.BaseHTTPRequestHandler):
    """A model that numbers its replies, so that one which was sent again shows."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        prompt = json.loads(body)["messages"][-1]["content"]
        self.server.heard.append(prompt)
        self.server.keys.add(self.headers["authorization"])
        message = {"role": "assistant", "content": f"{prompt}#{self.server.heard.count(prompt)}"}
        usage = {"prompt_tokens": 7, "completion_tokens": 3}
        reply = json.dumps({"choices": [{"index": 0, "message": message}], "usage": usage}).encode()
        with contextlib.suppress(OSError):
            self.send_response(self.server.status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def flow(jail):
    return Flow(jail)


@pytest.fixture
def parrot(jail):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Parrot) as server:
        server.heard, server.keys, server.status = [], set(), 200
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        jail.env |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": MADE_UP_KEY}
        yield server
        server.shutdown()
