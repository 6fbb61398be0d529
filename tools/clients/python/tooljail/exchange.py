"""One request and its reply, without any I/O: what the blocking client and the asyncio one share."""

from __future__ import annotations

import base64
import json
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, cast

from .environment import caller_env
from .shapes import Document, Event, Output, Result

RETRY_SECONDS = 0.1


class Error(Exception):
    """No result came back. A tool that fails, reaches a limit or violates is a result, not an error."""


class ServiceError(Error):
    """The service did not take the request."""

    BUSY, KEY_REUSED, NOT_FOUND, NOT_PERMITTED, STORAGE_FAILED = -32001, -32002, -32003, -32004, -32005

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(code, message, data)
        self.code, self.message, self.data = code, message, data

    def __str__(self) -> str:
        return self.message


class Disconnected(Error):
    """The service could not be reached, or went away. The request may or may not have taken effect."""


class StartError(Error):
    """An adapter's private service could not be started."""


class TransferError(Error):
    """A file was not read, written or listed. That is done by a jailed call, whose result has any violation."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


class Endpoint:
    """Where the service is: at PATH, or else $TOOLJAIL_SOCKET.

    A request that is safe to repeat is sent again until the service has been away for RECONNECT seconds.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, *, reconnect: float = 30) -> None:
        self.path = os.fspath(path) if path else os.environ.get("TOOLJAIL_SOCKET", "")
        self.reconnect = reconnect
        if not self.path:
            raise ValueError("no socket: give its path, or set TOOLJAIL_SOCKET")


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else value


class Exchange:
    def __init__(self, endpoint: Endpoint, method: str, params: Mapping[str, Any]) -> None:
        given = {name: _plain(value) for name, value in params.items() if value is not None}
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": given}
        self.line = json.dumps(request, ensure_ascii=False, allow_nan=False).encode() + b"\n"
        self.repeatable = method in ("get", "wait", "cancel", "read_output") or (method == "run" and "key" in given)
        self.endpoint = endpoint
        self.done = False
        self.result: Any = None
        self._pieces: list[bytes] = []
        self._connected_at: float | None = None
        self._lost_at: float | None = None

    def connected(self) -> None:
        self._pieces, self._connected_at = [], time.monotonic()

    def receive(self, data: bytes) -> list[Event]:
        """Takes bytes from the socket, and returns the events that they complete."""
        *ends, rest = data.split(b"\n")
        events = []
        for end in ends:
            message = json.loads(b"".join([*self._pieces, end]))
            self._pieces = []
            if "error" in message and self.repeatable and message["error"].get("data") == {"shutting_down": True}:
                raise ConnectionAbortedError(message["error"]["message"])
            if "error" in message:
                raise ServiceError(message["error"]["code"], message["error"]["message"], message["error"].get("data"))
            if "result" in message:
                self.done, self.result = True, message["result"]
            elif message.get("method") == "event":
                events.append(message["params"])
        self._pieces.append(rest)
        return events

    def lost(self, cause: OSError | None) -> None:
        """Raises Disconnected, unless the request is to be sent again."""
        now = time.monotonic()
        # Only a connection that lasted restarts the clock, or a service that hangs up at once would be tried for ever.
        if self._lost_at is None or (self._connected_at is not None and now - self._connected_at > 1):
            self._lost_at = now
        self._connected_at = None
        if not self.repeatable or isinstance(cause, PermissionError) or now - self._lost_at >= self.endpoint.reconnect:
            message = f"{self.endpoint.path}: {cause or 'the service closed the connection'}"
            if isinstance(cause, (FileNotFoundError, ConnectionRefusedError)):
                message += "; start tooljail serve there, or correct the path"
            raise Disconnected(message) from cause


def encode(content: str | bytes) -> str:
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def transferred(path: str, result: Result) -> Result:
    if result["exit_status"] != 0:
        cause = result["error"] or result["stderr"]["text"].strip() or result["outcome"]
        raise TransferError(f"{path!r}: {cause!r}", result)
    return result


def with_text(reply: Document) -> Output:
    """The service gives a piece that is not UTF-8 only as base64."""
    if "base64" in reply:
        reply["text"] = base64.b64decode(reply["base64"]).decode(errors="replace")
    return cast(Output, reply)


def run_params(argv: Sequence[str], events: bool, stdin: str | bytes | None = None, **rest: Any) -> Document:
    if isinstance(argv, str):
        raise TypeError("argv is a list of words; for a shell command, pass ['sh', '-c', command]")
    return {
        "argv": list(argv),
        "stdin_base64": encode(stdin) if stdin else None,
        "caller_env": caller_env(argv),
        "events": events or None,
        "approved": False,
        **rest,
    }
