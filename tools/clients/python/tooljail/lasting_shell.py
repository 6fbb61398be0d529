"""A shell that is one call of a session, with the face of a subprocess.Popen that LangChain's shell tool needs.

LangChain writes a command and then one that prints a marker, reads both streams in a thread each, and takes what came
before the marker as the command's output. Of that it keeps only so many lines and bytes, but it keeps all of stderr
that closely follows the marker. What came before the command, it drops.

Three threads serve a shell: one reads the call's events, one passes its output on, and one writes its input.
"""

from __future__ import annotations

import asyncio
import contextlib
import queue
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from .adapter import AdapterSession
from .exchange import Error, StartError
from .model_text import ending, marked, notes, quote, refusals, summary
from .shapes import Document, Event, Notice, Violation
from .shell_streams import Input, Output

MARKER = "__LC_SHELL_DONE__"
QUEUED_EVENTS = 16
RECORDED_BYTES = 64 << 10  # of a command; Linux allows an argument twice that
RECORD_SECONDS = 5
STATUS_LOST = 125


@dataclass
class Settings:
    """Those of LangChain's execution policy."""

    startup_seconds: float
    most_lines: int
    most_bytes: int | None


class Untold:
    """What the model has yet to hear. It outlasts a shell, as LangChain drops what a command that times out said."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.violations: list[Violation] = []
        self.notices: list[Notice] = []
        self.lock = threading.Lock()

    def add(
        self, lines: Sequence[str] = (), violations: Sequence[Violation] = (), notices: Sequence[Notice] = ()
    ) -> None:
        with self.lock:
            self.lines += lines
            self.violations += violations
            self.notices += notices

    def take(self) -> list[str]:
        with self.lock:
            lines = [*self.lines, *refusals(self.violations), *notes(self.notices)]
            self.lines, self.violations, self.notices = [], [], []
        return [marked([line]) for line in lines]


class LastingShell:
    # LangChain kills this pid's group, and lets it be if there is no such process. Linux has none above 2**22.
    # Then, as after any shell, it closes stdin.
    pid = 2**31 - 1

    def __init__(
        self,
        session: AdapterSession,
        command: Sequence[str],
        env: Mapping[str, str],
        untold: Untold,
        settings: Settings,
    ) -> None:
        self.args, self.stdin, self.stdout, self.stderr = list(command), Input(self.kill), Output(), Output()
        self.returncode: int | None = None
        self._session, self._env, self._untold, self._settings = session, env, untold, settings
        self._client = session.service.client
        self._output: queue.Queue[Event | None] = queue.Queue(QUEUED_EVENTS)
        self._id = self._failure = ""
        self._command = b""
        self._lines = self._bytes = 0
        self._is_reading = self._is_killed = False
        self._started, self._settled, self._ended = threading.Event(), threading.Event(), threading.Event()
        self._params = session.run_params(command, True, env=env, open_stdin=True)
        for work in (self._run, self._pass_output, self._write):
            threading.Thread(target=work, daemon=True).start()
        self._settled.wait(settings.startup_seconds)
        if not self._is_reading:
            cause = self._failure or f"it read no input in {settings.startup_seconds} seconds"
            self.kill()
            raise StartError(f"the shell did not start: {cause}")

    def poll(self) -> int | None:
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if not self._ended.wait(timeout):
            raise subprocess.TimeoutExpired(self.args, timeout or 0)
        return cast(int, self.returncode)

    def kill(self) -> None:
        """Ends a shell that still runs, with all that it started. What one left when it exited lives on."""
        self._is_killed = True
        if self.returncode is None and self._id:
            with contextlib.suppress(Error):
                self._client.cancel(id=self._id)
            self._ended.wait()

    def _run(self) -> None:
        status, said = STATUS_LOST, []
        try:
            result = self._client.request("run", self._params, self._on_event)
            status, said = result["exit_status"], ending(result)
            self._failure = summary(result).strip() or f"it exited with {status}"
        except Error as error:
            said = [f"lost: {quote(str(error))}"]
            self._failure = str(error)
        finally:
            if self._is_reading and not self._is_killed:
                self._untold.add([f"an earlier shell: {line}" for line in said])
            self.returncode = -signal.SIGKILL if self._is_killed else status
            self.stdin.end()
            for event in (self._started, self._settled, self._ended):
                event.set()
            self._output.put(None)

    def _on_event(self, event: Event) -> None:
        if event["type"] == "start":
            self._id = event["id"]
            self._started.set()
            if self._is_killed:
                raise Error("it was given up while it was queued")  # which closes the connection, and so ends the call
        elif event["type"] == "violation":
            self._untold.add(violations=[cast(Violation, event)])
        elif event["type"] == "notice":
            self._untold.add(notices=[cast(Notice, event)])
        elif event["type"] == "output" and not self._is_killed:
            self._output.put(event)

    def _write(self) -> None:
        # An error means that the call has ended, which _run reports.
        with contextlib.suppress(Error):
            self._started.wait()
            # The start event comes before the exec. A shell that has read an empty line is there.
            if not self._id or not self._client.write_stdin("\n", id=self._id)["bytes"]:
                return
            self._is_reading = True
            self._settled.set()
            for text in iter(self.stdin.texts.get, None):
                if not text.startswith(f"printf '{MARKER}".encode()):
                    self._command = text
                self._client.write_stdin(text, id=self._id)

    def _pass_output(self) -> None:
        for event in iter(self._output.get, None):
            stream = self.stdout if event["stream"] == "stdout" else self.stderr
            for line in stream.split(event["text"]):
                # The readers of a shell that LangChain is done with would give its lines to the next one.
                if self._is_killed:
                    break
                if stream is self.stdout and line.startswith(MARKER):
                    self._end_command(line)
                else:
                    self._count(line)
                    stream.put(line)
        self.stdout.end()
        self.stderr.end()

    def _count(self, line: str) -> None:
        self._lines += 1
        self._bytes += len(line.encode())

    def _end_command(self, marker: str) -> None:
        command, self._command = self._command, b""
        if command:
            self._record(command, marker.split()[-1])
        told, most_bytes = self._untold.take(), self._settings.most_bytes
        for line in told:
            self._count(line)
        fits = self._lines <= self._settings.most_lines and (most_bytes is None or self._bytes <= most_bytes)
        self.stdout.deliver()
        self.stderr.deliver(*told if fits else [])
        self.stdout.deliver(marker)
        self.stderr.deliver(*[] if fits else told)
        self._lines = self._bytes = 0

    def _record(self, command: bytes, status: str) -> None:
        """A call that has the command as an idle argument, and only exits as the command did.

        A session draws most notices from a call's words and status, and looks over the workdir when a call ends.
        """
        text = command[:RECORDED_BYTES].decode(errors="ignore").replace("\0", "").rstrip("\n")
        argv = ["sh", "-c", 'exit "$1"', "langchain", status if status.isdecimal() and len(status) < 4 else "1", text]
        try:
            params: Document = self._session.run_params(argv, env=self._env)
            # Lasting shells may hold all of the service's places for calls.
            request = self._session.service.async_client.request("run", params)
            result = asyncio.run(asyncio.wait_for(request, RECORD_SECONDS))
            self._untold.add(violations=result["violations"], notices=result["notices"])
        except (Error, asyncio.TimeoutError) as error:
            self._untold.add(
                [f"there may be notes that could not be had: {quote(str(error) or 'the service is busy')}"]
            )
