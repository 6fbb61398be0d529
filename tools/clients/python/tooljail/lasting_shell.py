"""A shell that is one call of a session, with the face of a subprocess.Popen that LangChain's shell tool needs.

LangChain writes a command and then one that prints a marker, reads both streams in a thread each, and takes what came
before the marker as the command's output. Of that it keeps only so many lines and bytes, but it keeps all of stderr
that closely follows the marker. What came before the command, it drops.
"""

from __future__ import annotations

import contextlib
import queue
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from typing import cast

from .adapter import AdapterSession
from .exchange import Error, StartError
from .model_text import ending, marked, notes, quote, refusals, summary
from .shapes import Document, Event, Notice, Violation

MARKER = "__LC_SHELL_DONE__"
QUEUED_LINES = 1024
STATUS_LOST = 125


class Untold:
    """What the model has yet to hear. It outlasts a shell, as LangChain drops what a command that times out said."""

    def __init__(self) -> None:
        self.endings: list[str] = []
        self.violations: list[Violation] = []
        self.notices: list[Notice] = []

    def take(self) -> list[str]:
        lines = [*self.endings, *refusals(self.violations), *notes(self.notices)]
        self.endings, self.violations, self.notices = [], [], []
        return marked(lines).splitlines(keepends=True)


class Output:
    def __init__(self) -> None:
        self.lines: queue.Queue[str] = queue.Queue(QUEUED_LINES)
        self._pieces: list[str] = []
        self._has_lent = self._has_ended = False

    def readline(self) -> str:
        if self._has_ended:
            return ""
        # The reader is done with the last line, which lets lines.join() keep an order between the two streams.
        if self._has_lent:
            self.lines.task_done()
        line = self.lines.get()
        self._has_lent, self._has_ended = True, not line
        return line

    def split(self, text: str) -> list[str]:
        """The lines that TEXT completes."""
        *ends, rest = text.split("\n")
        if ends:
            ends[0], self._pieces = "".join([*self._pieces, ends[0]]), []
        self._pieces.append(rest)
        return [f"{end}\n" for end in ends]

    def end(self) -> None:
        if rest := "".join(self._pieces):
            self.lines.put(rest)
        self.lines.put("")


class Input:
    """A write never blocks: the one of `exit` to a shell that is busy must leave LangChain free to kill it."""

    def __init__(self, shell: LastingShell) -> None:
        self.texts: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._shell = shell

    def write(self, text: str) -> int:
        if self._shell.poll() is not None:
            raise BrokenPipeError("the shell has ended")
        self.texts.put(text.encode(errors="replace"))
        return len(text)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        """The last thing that LangChain does with a shell, and does in any case."""
        self._shell.kill()


class LastingShell:
    # LangChain kills this pid's group, and lets it be if there is no such process. Linux has none above 2**22.
    pid = 2**31 - 1

    def __init__(
        self,
        session: AdapterSession,
        command: Sequence[str],
        env: Mapping[str, str],
        untold: Untold,
        room: tuple[int, int | None],
        startup_seconds: float,
    ) -> None:
        """ROOM is how many lines and bytes LangChain keeps of one command."""
        self.args, self.stdin, self.stdout, self.stderr = list(command), Input(self), Output(), Output()
        self.returncode: int | None = None
        self._client, self._untold, self._room = session.service.client, untold, room
        self._id = self._failure = ""
        self._lines = self._bytes = 0
        self._is_killed = False
        self._is_reading = False
        self._started, self._settled, self._ended = threading.Event(), threading.Event(), threading.Event()
        params = session.run_params(command, True, env=env, open_stdin=True)
        threading.Thread(target=self._run, args=[params], daemon=True).start()
        threading.Thread(target=self._write, daemon=True).start()
        self._settled.wait(startup_seconds)
        if not self._is_reading:
            cause = self._failure or f"it read no input in {startup_seconds} seconds"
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
        if self.returncode is None:
            self._is_killed = True
            if self._id:
                with contextlib.suppress(Error):
                    self._client.cancel(id=self._id)
                self._ended.wait()

    def _run(self, params: Document) -> None:
        status, said = STATUS_LOST, []
        try:
            result = self._client.request("run", params, self._on_event)
            status, said = result["exit_status"], ending(result)
            self._failure = summary(result).strip() or f"it exited with {status}"
        except Error as error:
            said = [f"lost: {quote(str(error))}"]
            self._failure = str(error)
        finally:
            if self._is_reading and not self._is_killed:
                self._untold.endings += [f"an earlier shell: {line}" for line in said]
            self.returncode = -signal.SIGKILL if self._is_killed else status
            for event in (self._started, self._settled, self._ended):
                event.set()
            self.stdin.texts.put(None)
            self.stdout.end()
            self.stderr.end()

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
                self._client.write_stdin(text, id=self._id)

    def _on_event(self, event: Event) -> None:
        if event["type"] == "start":
            self._id = event["id"]
            self._started.set()
            if self._is_killed:
                raise Error("it was given up while it was queued")  # which closes the connection, and so ends the call
        elif event["type"] == "violation":
            self._untold.violations.append(cast(Violation, event))
        elif event["type"] == "notice":
            self._untold.notices.append(cast(Notice, event))
        elif event["type"] == "output" and not self._is_killed:
            stream = self.stdout if event["stream"] == "stdout" else self.stderr
            for line in stream.split(event["text"]):
                if stream is self.stdout and line.startswith(MARKER):
                    self._end_command(line)
                else:
                    self._count(line)
                    stream.lines.put(line)

    def _count(self, line: str) -> None:
        self._lines += 1
        self._bytes += len(line.encode())

    def _end_command(self, marker: str) -> None:
        told, (most_lines, most_bytes) = self._untold.take(), self._room
        for line in told:
            self._count(line)
        if self._lines <= most_lines and (most_bytes is None or self._bytes <= most_bytes):
            turns: list[tuple[Output, list[str]]] = [(self.stdout, []), (self.stderr, told), (self.stdout, [marker])]
        else:
            turns = [(self.stderr, []), (self.stdout, [marker]), (self.stderr, told)]
        for stream, lines in turns:
            for line in lines:
                stream.lines.put(line)
            stream.lines.join()
        self._lines = self._bytes = 0
