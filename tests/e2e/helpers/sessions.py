"""A session as a user drives it from the command line. Every session of a test's stand-in home ends with the test."""

import contextlib
import json
import os
import select
import signal
from pathlib import Path

import pytest
from harness import TIMEOUT

# A call that leaves a process behind, and returns only when that can be found by its name.
LEAVE_SLEEP = "sleep 1000 >/dev/null 2>&1 & until grep -qx sleep /proc/$!/comm; do :; done"


class Session:
    def __init__(self, jail, name="s"):
        self.jail, self.name = jail, name

    def run(self, *command, options=(), **settings):
        """As Jail.run, in the session."""
        return self.jail.run(*command, options=["--session", self.name, *options], **settings)

    def sh(self, script, **settings):
        return self.run("sh", "-c", script, **settings)

    def python(self, source, **settings):
        return self.run("python3", "-c", source, **settings)

    def start(self, *command, options=(), **settings):
        """A call in the background."""
        return self.jail.start("run", "--session", self.name, *options, "--", *command, **settings)

    def ask(self, verb, *arguments):
        """tooljail session VERB --json NAME ARGUMENTS..., which must succeed."""
        done = self.jail.cli("session", verb, "--json", self.name, *arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def stop(self):
        return self.ask("stop")

    @property
    def record(self):
        return json.loads((self.jail.home / f".local/state/tooljail/sessions/{self.name}.json").read_text())

    @property
    def pid(self):
        """The supervisor's."""
        return self.record["pid"]


def holds(pid, path):
    """Whether the process has PATH open, which tells a supervisor from a process that has reused its pid."""
    return any(os.path.realpath(fd) == str(path.resolve()) for fd in Path(f"/proc/{pid}/fd").iterdir())


def stop_sessions(jail):
    states = {jail.home / ".local/state", Path(jail.env.get("XDG_STATE_HOME", jail.home))}
    for state in states:
        for path in state.glob("tooljail/sessions/*.json") if os.access(state, os.X_OK) else ():
            with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
                pid = json.loads(path.read_text())["pid"]
                with os.fdopen(os.pidfd_open(pid)) as process:
                    if holds(pid, path):
                        signal.pidfd_send_signal(process.fileno(), signal.SIGTERM)
                        signal.pidfd_send_signal(process.fileno(), signal.SIGCONT)
                        assert select.select([process], [], [], TIMEOUT)[0], f"{path.stem} did not end"


@pytest.fixture
def session(jail):
    """The session `s`, which its first call starts."""
    return Session(jail)
