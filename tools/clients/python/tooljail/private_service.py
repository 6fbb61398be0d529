"""A `tooljail serve` that a program starts for itself, and that ends with the program."""

from __future__ import annotations

import fcntl
import itertools
import json
import os
import shutil
import socket
import subprocess
import threading
import time
import uuid
import weakref
from pathlib import Path

from .exchange import StartError
from .shapes import Document

POLICY_SUFFIXES = (".yaml", ".yml", ".json")
JOBS = 256  # A call may be a shell that lasts, and the framework does its own throttling.
POLL_SECONDS = 0.005


def names_a_file(policy: str) -> bool:
    return "/" in policy or policy.endswith(POLICY_SUFFIXES)


def _find_tooljail() -> str:
    if not (found := shutil.which("tooljail")):
        raise StartError("tooljail is not on PATH; install it, or set TOOLJAIL_SOCKET to a running service's socket")
    return os.path.abspath(found)


def _claim_state() -> tuple[Path, int]:
    """The lowest state directory that no other program uses, and its lock."""
    base = os.environ.get("XDG_STATE_HOME", "")
    state = Path(base) if os.path.isabs(base) else Path.home() / ".local/state"
    for number in itertools.count():
        directory = state / "tooljail/adapters" / f"python-{number}"
        for each in (state, state / "tooljail", directory.parent, directory, directory / "policies"):
            each.mkdir(0o700, parents=True, exist_ok=True)
        lock = os.open(directory / "lock", os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            os.close(lock)
    return directory, lock


class PrivateService:
    """Offers only POLICY, a shipped name or a file's whole path. DEFAULTS are settings for where that has none."""

    def __init__(self, root: str, policy: str | None, defaults: Document) -> None:
        self._tooljail, self._root = _find_tooljail(), root
        self._process: subprocess.Popen[bytes] | None = None
        self._starting, self._owner = threading.Lock(), os.getpid()
        self.state, self._lock = _claim_state()
        self._directory = os.open(self.state, os.O_PATH)
        # The directory's own path may be too long for a socket's address. The name is new, so that no request can
        # reach the next service to have this descriptor's number.
        self._socket_name = f"{uuid.uuid4().hex}.socket"
        self.socket = f"/proc/self/fd/{self._directory}/{self._socket_name}"
        policy = policy or "default"
        self.policy = "private" if names_a_file(policy) else policy
        _services.add(self)
        try:
            self._write_policy(policy, defaults)
            self.keep_running()
        except BaseException:
            self.stop()
            raise

    def _write_policy(self, policy: str, defaults: Document) -> None:
        base = self.state / "defaults.json"
        base.write_text(json.dumps({"extends": "none", **defaults}))
        extends = [str(base), policy]
        for earlier in self.state.glob("policies/*"):
            earlier.unlink()
        (self.state / "policies" / f"{self.policy}.json").write_text(json.dumps({"extends": extends}))

    def keep_running(self) -> None:
        """Starts the service, also after it has been killed."""
        with self._starting:
            if self._lock < 0 or self._owner != os.getpid() or (self._process and self._process.poll() is None):
                return
            self._close_stdin()
            process = self._process = self._spawn()
            while not self._is_listening():
                if process.poll() is not None:
                    said = (self.state / "stderr").read_text(errors="replace").strip()
                    raise StartError(said or f"tooljail serve ended with the status {process.returncode}")
                time.sleep(POLL_SECONDS)

    def _spawn(self) -> subprocess.Popen[bytes]:
        options = [f"--root={self._root}", f"--state={self.state}", f"--policies={self.state}/policies"]
        options += [f"--socket=/proc/self/cwd/{self._socket_name}", f"--jobs={JOBS}", "--until-stdin-closes"]
        for stale in self.state.glob("*.socket"):
            stale.unlink()
        with (self.state / "stderr").open("wb") as said:
            # It shares the lock, as it may still be ending when this program is gone. In a session of its own it
            # gets no Ctrl-C, which is this program's to act on.
            return subprocess.Popen(
                [self._tooljail, "serve", *options],
                cwd=self.state,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=said,
                pass_fds=[self._lock],
                start_new_session=True,
            )

    def _is_listening(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(self.socket) == 0

    def _close_stdin(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def stop(self) -> None:
        """Ends every call and session. The state stays."""
        with self._starting:
            if self._lock < 0:
                return
            self._close_stdin()
            if self._process:
                self._process.wait()
            os.close(self._lock)
            os.close(self._directory)
            self._lock = -1


_services: weakref.WeakSet[PrivateService] = weakref.WeakSet()


def _let_go_after_fork() -> None:
    """A fork that kept the pipe would keep the service alive after this program."""
    for service in _services:
        service._starting = threading.Lock()
        service._close_stdin()


os.register_at_fork(after_in_child=_let_go_after_fork)
