"""The streams of a lasting shell, with as much of a file's interface as LangChain uses."""

from __future__ import annotations

import queue
from collections.abc import Callable

QUEUED_LINES = 1024


class Output:
    def __init__(self) -> None:
        self._lines: queue.Queue[str] = queue.Queue(QUEUED_LINES)
        self._pieces: list[str] = []
        self._has_lent = self._has_ended = False

    def readline(self) -> str:
        if self._has_ended:
            return ""
        if self._has_lent:
            self._lines.task_done()
        line = self._lines.get()
        self._has_lent, self._has_ended = True, not line
        return line

    def split(self, text: str) -> list[str]:
        """The lines that TEXT completes."""
        *ends, rest = text.split("\n")
        if ends:
            ends[0], self._pieces = "".join([*self._pieces, ends[0]]), []
        self._pieces.append(rest)
        return [f"{end}\n" for end in ends]

    def put(self, line: str) -> None:
        self._lines.put(line)

    def deliver(self, *lines: str) -> None:
        """Returns when the reader has come back for more, so that two streams can keep an order between them."""
        for line in lines:
            self.put(line)
        self._lines.join()

    def end(self) -> None:
        if rest := "".join(self._pieces):
            self.put(rest)
        self.put("")


class Input:
    """A write never blocks: the one of `exit` to a shell that is busy must leave LangChain free to kill it."""

    def __init__(self, on_close: Callable[[], None]) -> None:
        self.texts: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.close = on_close
        self._is_broken = False

    def write(self, text: str) -> int:
        if self._is_broken:
            raise BrokenPipeError("the shell has ended")
        self.texts.put(text.encode(errors="replace"))
        return len(text)

    def flush(self) -> None:
        pass

    def end(self) -> None:
        self._is_broken = True
        self.texts.put(None)
