"""The asyncio client."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import socket
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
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


class AsyncClient(Endpoint):
    """Each request has a connection of its own, so there is nothing to close. ON_EVENT may be a coroutine function."""

    @overload
    async def run(self, argv: Sequence[str], *, background: Literal[True], **options: Any) -> Status: ...

    @overload
    async def run(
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

    async def run(
        self, argv: Sequence[str], *, on_event: Callable[[Event], object] | None = None, **options: Any
    ) -> Any:
        """Runs one call. With a KEY it runs at most once, and outlives this client; without, it ends with its task."""
        return await self.request("run", run_params(argv, on_event is not None, **options), on_event)

    async def get(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, await self.request("get", {"key": key, "id": id}))

    async def wait(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, await self.request("wait", {"key": key, "id": id}))

    async def cancel(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, await self.request("cancel", {"key": key, "id": id}))

    async def write_stdin(
        self, data: str | bytes = b"", *, key: str | None = None, id: str | None = None, eof: bool = False
    ) -> Written:
        """Returns when the tool has read all of DATA, or takes no more."""
        return await self._in_parts(feed({"key": key, "id": id}, data, eof))

    async def read_output(
        self,
        *,
        key: str | None = None,
        id: str | None = None,
        stream: Literal["stdout", "stderr"] = "stdout",
        offset: int = 0,
        wait_ms: int | None = None,
    ) -> Output:
        params = {"key": key, "id": id, "stream": stream, "offset": offset, "wait_ms": wait_ms}
        return with_text(await self.request("read_output", params))

    async def signal(self, signal: str | int, *, key: str | None = None, id: str | None = None) -> None:
        await self.request("signal", {"key": key, "id": id, "signal": signal})

    async def resize(self, rows: int, columns: int, *, key: str | None = None, id: str | None = None) -> None:
        await self.request("resize", {"key": key, "id": id, "rows": rows, "columns": columns})

    async def session_open(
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
        return cast(OpenedSession, await self.request("session_open", {**place, **settings}))

    async def session_close(self, session: str, *, remove_workdir: bool | None = None) -> ClosedSession:
        params = {"session": session, "remove_workdir": remove_workdir}
        return cast(ClosedSession, await self.request("session_close", params))

    async def session_list(self) -> list[Session]:
        return list((await self.request("session_list", {}))["sessions"])

    async def publish(self, session: str, port: int) -> Published:
        return cast(Published, await self.request("publish", {"session": session, "port": port}))

    async def answer(self, ask_id: str, allow: bool) -> None:
        await self.request("answer", {"ask_id": ask_id, "allow": allow})

    async def diff(self, id: str) -> Patch:
        return cast(Patch, await self.request("diff", {"id": id}))

    async def commit(self, id: str) -> Changes:
        return cast(Changes, await self.request("commit", {"id": id}))

    async def discard(self, id: str) -> Changes:
        return cast(Changes, await self.request("discard", {"id": id}))

    async def undo(self, id: str) -> Changes:
        return cast(Changes, await self.request("undo", {"id": id}))

    async def redo(self, id: str) -> Changes:
        return cast(Changes, await self.request("redo", {"id": id}))

    async def put_file(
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
        return await self._in_parts(upload(place, path, data, offset))

    async def get_file(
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
        return await self._in_parts(download(place, path, offset, length))

    async def list_files(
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
        reply = await self.request("list_files", {**place, "path": path})
        transferred(path, reply)
        return list(reply["files"])

    async def describe(self) -> Document:
        return cast(Document, await self.request("describe", {}))

    async def stats(self) -> Document:
        return cast(Document, await self.request("stats", {}))

    # These four are methods of tooljail-flow(1) alone.
    async def ask(self, question: str) -> Answer:
        return cast(Answer, await self.request("ask", {"question": question}))

    async def sleep(self, duration: str | float) -> None:
        await self.request("sleep", {"duration": duration})

    async def step(self, name: str, value: Any) -> Any:
        return (await self.request("step", {"name": name, "value": value}))["value"]

    async def child(self, argv: Sequence[str], *, stdin: str | None = None) -> Child:
        return cast(Child, await self.request("child", {"argv": list(argv), "stdin": stdin}))

    async def request(
        self, method: str, params: Mapping[str, Any], on_event: Callable[[Event], object] | None = None
    ) -> Any:
        """Any method of tooljail-protocol(7). A param that is None is left out."""
        exchange = Exchange(self, method, params)
        events = self._events(exchange)
        try:
            async for event in events:
                if on_event and inspect.isawaitable(handled := on_event(event)):
                    await handled
        finally:
            await events.aclose()
        return exchange.result

    async def _in_parts(self, parts: Parts[T]) -> T:
        reply = None
        try:
            while True:
                reply = await self.request(*parts.send(reply))
        except StopIteration as end:
            return cast(T, end.value)

    async def _events(self, exchange: Exchange) -> AsyncGenerator[Event, None]:
        loop = asyncio.get_running_loop()
        while True:
            cause = None
            try:
                with socket.socket(socket.AF_UNIX) as connection:
                    connection.setblocking(False)
                    await self._connect(connection)
                    exchange.connected()
                    with contextlib.suppress(ConnectionError):
                        await loop.sock_sendall(connection, exchange.line)
                    while not exchange.done and (data := await loop.sock_recv(connection, 1 << 16)):
                        for event in exchange.receive(data):
                            yield event
            except OSError as error:
                cause = error
            if exchange.done:
                return
            exchange.lost(cause)
            await asyncio.sleep(RETRY_SECONDS)

    # A Unix socket connects at once, or gives EAGAIN while the backlog is full. asyncio takes that for "in progress".
    async def _connect(self, connection: socket.socket) -> None:
        while True:
            try:
                return connection.connect(self.path)
            except BlockingIOError:
                await asyncio.sleep(RETRY_SECONDS)
