"""Runs tooljail as a user would, with a stand-in home, an empty workdir and a directory outside both."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

BIN = Path(os.environ["TOOLJAIL_BIN"])
PROJECT = Path(__file__).resolve().parents[3]
IS_ROOT = os.geteuid() == 0
TIMEOUT = 120  # seconds until a hang fails a test; generous, for emulated guests


def why_no_tripwire():
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        return "this user may not open /dev/fuse"
    release = tuple(int(number) for number in re.findall(r"\d+", os.uname().release)[:2])
    return None if release >= (6, 11) and os.uname().machine == "x86_64" else "the tripwire needs Linux 6.11 on x86-64"


NO_TRIPWIRE = why_no_tripwire()


class Result(dict):
    """A result document, with the runner's exit status beside it."""

    status = None

    @property
    def out(self):
        return self["stdout"]["text"]

    @property
    def err(self):
        return self["stderr"]["text"]

    @property
    def refused(self):
        return [(v["boundary"], v["op"], v["target"]) for v in self["violations"]]

    def clean(self):
        """Asserts success with no violation, and returns the output."""
        assert (self.status, self["violations"]) == (0, []), json.dumps(self, indent=1)
        return self.out


class Jail:
    def __init__(self, base):
        self.base = base
        self.home, self.work, self.outside = base / "home", base / "work", base / "outside"
        for directory in (self.home, self.work, self.outside):
            directory.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.program = BIN / "tooljail"
        self.prefix = []  # a command that tooljail is run under
        self.started = []

    def policy(self, text, name="policy.yaml"):
        """Saves a policy outside the workdir, and returns the options that select it."""
        (self.base / name).write_text(text)
        return ["-p", str(self.base / name)]

    def _argv(self, arguments):
        return [str(word) for word in (*self.prefix, self.program, *arguments)]

    def _settings(self, given):
        stdin = {} if "input" in given else {"stdin": subprocess.DEVNULL}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return {"cwd": self.work, "env": self.env, **stdin, **pipes, **given}

    def cli(self, *arguments, **settings):
        """tooljail ARGUMENTS..., to its end."""
        done = subprocess.run(self._argv(arguments), timeout=TIMEOUT, check=False, **self._settings(settings))
        assert "Sanitizer" not in str(done.stderr) and "runtime error" not in str(done.stderr), done.stderr
        return done

    def start(self, *arguments, **settings):
        """tooljail ARGUMENTS..., in the background until the test ends."""
        self.started.append(subprocess.Popen(self._argv(arguments), **self._settings(settings)))
        return self.started[-1]

    def spawn(self, *command):
        """COMMAND with no jail, in the background until the test ends."""
        self.started.append(subprocess.Popen([str(word) for word in command], **self._settings({})))

    def run(self, *command, options=(), policy=None, **settings):
        """tooljail run --json OPTIONS... -- COMMAND..., with POLICY as the text of a policy file."""
        chosen = self.policy(policy) if policy else []
        done = self.cli("run", "--json", *chosen, *options, "--", *command, **settings)
        assert done.stdout, done.stderr
        result = Result(json.loads(done.stdout))
        result.status = done.returncode
        return result

    def sh(self, script, **settings):
        return self.run("sh", "-c", script, **settings)

    def python(self, source, **settings):
        return self.run("python3", "-c", source, **settings)

    def host(self, script, **settings):
        """Runs SCRIPT in the workdir with no jail, and returns its output."""
        done = subprocess.run(["sh", "-ec", script], timeout=TIMEOUT, check=False, **self._settings(settings))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def stop_all(self):
        for process in self.started:
            with process:
                process.kill()


def wait_for(condition, what):
    """Polls until CONDITION gives something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value
