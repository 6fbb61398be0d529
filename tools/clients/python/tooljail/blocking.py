"""The blocking client."""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, Literal, cast, overload

from .environment import caller_env
from .exchange import RETRY_SECONDS, Endpoint, Exchange, run_params, transferred, with_text
from .parts import Parts, T, download, feed, place_params, upload
from .shapes import (
    Answer,
    Changes,
    Child,
    ClosedSession,
    Document,
    Event,
    File,
    OpenedSession,
    Output,
    Patch,
    Published,
    Result,
    Session,
    Status,
    Written,
)


class Client(Endpoint):
    """Each request has a connection of its own, so threads can share a client and there is nothing to close."""

    @overload
    def run(self, argv: Sequence[str], *, background: Literal[True], **options: Any) -> Status: ...

    @overload
    def run(
        self,
        argv: Sequence[str],
        *,
        policy: str | None = None,
        workdir: str | None = None,
        cwd: str | None = None,
        stdin: str | bytes | None = None,
        open_stdin: bool | None = None,
        join_stderr: bool | None = None,
        env: Mapping[str, str] | None = None,
        limits: Mapping[str, str | float] | None = None,
        key: str | None = None,
        labels: Mapping[str, str] | None = None,
        record: str | None = None,
        replay: str | None = None,
        approved: bool = False,
        session: str | None = None,
        session_id: str | None = None,
        tty: bool | Mapping[str, int] | None = None,
        background: Literal[False] | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Result: ...

    def run(self, argv: Sequence[str], *, on_event: Callable[[Event], object] | None = None, **options: Any) -> Any:
        """Runs one call. With a KEY it runs at most once, and outlives this client; without, an exception ends it."""
        return self.request("run", run_params(argv, on_event is not None, **options), on_event)

    def get(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, self.request("get", {"key": key, "id": id}))

    def wait(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, self.request("wait", {"key": key, "id": id}))

    def cancel(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, self.request("cancel", {"key": key, "id": id}))

    def write_stdin(
        self, data: str | bytes = b"", *, key: str | None = None, id: str | None = None, eof: bool = False
    ) -> Written:
        """Returns when the tool has read all of DATA, or takes no more."""
        return self._in_parts(feed({"key": key, "id": id}, data, eof))

    def read_output(
        self,
        *,
        key: str | None = None,
        id: str | None = None,
        stream: Literal["stdout", "stderr"] = "stdout",
        offset: int = 0,
        wait_ms: int | None = None,
    ) -> Output:
        params = {"key": key, "id": id, "stream": stream, "offset": offset, "wait_ms": wait_ms}
        return with_text(self.request("read_output", params))

    def signal(self, signal: str | int, *, key: str | None = None, id: str | None = None) -> None:
        self.request("signal", {"key": key, "id": id, "signal": signal})

    def resize(self, rows: int, columns: int, *, key: str | None = None, id: str | None = None) -> None:
        self.request("resize", {"key": key, "id": id, "rows": rows, "columns": columns})

    def session_open(
        self,
        session: str | None = None,
        *,
        policy: str | None = None,
        workdir: str | None = None,
        fresh_workdir: bool | None = None,
        env: Mapping[str, str] | None = None,
        limits: Mapping[str, str | float] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> OpenedSession:
        place = {"session": session, "policy": policy, "workdir": workdir, "fresh_workdir": fresh_workdir}
        settings = {"env": env, "caller_env": caller_env([]), "limits": limits, "labels": labels}
        return cast(OpenedSession, self.request("session_open", {**place, **settings}))

    def session_close(self, session: str, *, remove_workdir: bool | None = None) -> ClosedSession:
        params = {"session": session, "remove_workdir": remove_workdir}
        return cast(ClosedSession, self.request("session_close", params))

    def session_list(self) -> list[Session]:
        return list(self.request("session_list", {})["sessions"])

    def publish(self, session: str, port: int) -> Published:
        return cast(Published, self.request("publish", {"session": session, "port": port}))

    def answer(self, ask_id: str, allow: bool) -> None:
        self.request("answer", {"ask_id": ask_id, "allow": allow})

    def diff(self, id: str) -> Patch:
        return cast(Patch, self.request("diff", {"id": id}))

    def commit(self, id: str) -> Changes:
        return cast(Changes, self.request("commit", {"id": id}))

    def discard(self, id: str) -> Changes:
        return cast(Changes, self.request("discard", {"id": id}))

    def undo(self, id: str) -> Changes:
        return cast(Changes, self.request("undo", {"id": id}))

    def redo(self, id: str) -> Changes:
        return cast(Changes, self.request("redo", {"id": id}))

    def put_file(
        self,
        path: str,
        data: str | bytes,
        *,
        offset: int | None = None,
        workdir: str | None = None,
        policy: str | None = None,
        session: str | None = None,
        session_id: str | None = None,
        labels: Mapping[str, str] | None = None,
        approved: bool = False,
    ) -> Result:
        """Replaces the file, or with an OFFSET above 0 writes there."""
        place = place_params(workdir, policy, session, session_id, labels, approved)
        return self._in_parts(upload(place, path, data, offset))

    def get_file(
        self,
        path: str,
        *,
        offset: int | None = None,
        length: int | None = None,
        workdir: str | None = None,
        policy: str | None = None,
        session: str | None = None,
        session_id: str | None = None,
        labels: Mapping[str, str] | None = None,
        approved: bool = False,
    ) -> bytes:
        place = place_params(workdir, policy, session, session_id, labels, approved)
        return self._in_parts(download(place, path, offset, length))

    def list_files(
        self,
        path: str = ".",
        *,
        workdir: str | None = None,
        policy: str | None = None,
        session: str | None = None,
        session_id: str | None = None,
        labels: Mapping[str, str] | None = None,
        approved: bool = False,
    ) -> list[File]:
        place = place_params(workdir, policy, session, session_id, labels, approved)
        reply = self.request("list_files", {**place, "path": path})
        transferred(path, reply)
        return list(reply["files"])

    def describe(self) -> Document:
        return cast(Document, self.request("describe", {}))

    def stats(self) -> Document:
        return cast(Document, self.request("stats", {}))

    # These four are methods of tooljail-flow(1) alone.
    def ask(self, question: str) -> Answer:
        return cast(Answer, self.request("ask", {"question": question}))

    def sleep(self, duration: str | float) -> None:
        self.request("sleep", {"duration": duration})

    def step(self, name: str, value: Any) -> Any:
        return self.request("step", {"name": name, "value": value})["value"]

    def child(self, argv: Sequence[str], *, stdin: str | None = None) -> Child:
        return cast(Child, self.request("child", {"argv": list(argv), "stdin": stdin}))

    def request(self, method: str, params: Mapping[str, Any], on_event: Callable[[Event], object] | None = None) -> Any:
        """Any method of tooljail-protocol(7). A param that is None is left out."""
        exchange = Exchange(self, method, params)
        with contextlib.closing(self._events(exchange)) as events:
            for event in events:
                if on_event:
                    on_event(event)
        return exchange.result

    def _in_parts(self, parts: Parts[T]) -> T:
        reply = None
        try:
            while True:
                reply = self.request(*parts.send(reply))
        except StopIteration as end:
            return cast(T, end.value)

    # A generator, so that an OSError from the caller's callback is not taken for a lost connection.
    def _events(self, exchange: Exchange) -> Generator[Event, None, None]:
        while True:
            cause = None
            try:
                with socket.socket(socket.AF_UNIX) as connection:
                    connection.settimeout(None)
                    connection.connect(self.path)
                    exchange.connected()
                    # A service that refuses and hangs up has still said why.
                    with contextlib.suppress(ConnectionError):
                        connection.sendall(exchange.line, socket.MSG_NOSIGNAL)
                    while not exchange.done and (data := connection.recv(1 << 16)):
                        yield from exchange.receive(data)
            except OSError as error:
                cause = error
            if exchange.done:
                return
            exchange.lost(cause)
            time.sleep(RETRY_SECONDS)
