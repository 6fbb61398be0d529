"""The asyncio client."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import inspect
import socket
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import Any, cast

from .exchange import RETRY_SECONDS, Endpoint, Exchange, encode, run_params, transferred
from .shapes import Answer, Changes, Child, Document, Event, Patch, Result, Status


class AsyncClient(Endpoint):
    """Each request has a connection of its own, so there is nothing to close. ON_EVENT may be a coroutine function."""

    async def run(
        self,
        argv: Sequence[str],
        *,
        policy: str | None = None,
        workdir: str | None = None,
        cwd: str | None = None,
        stdin: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        limits: Mapping[str, str | float] | None = None,
        key: str | None = None,
        labels: Mapping[str, str] | None = None,
        record: str | None = None,
        replay: str | None = None,
        approved: bool = False,
        on_event: Callable[[Event], object] | None = None,
    ) -> Result:
        """Runs one call. With a KEY it runs at most once, and outlives this client; without, it ends with its task."""
        rest = {"policy": policy, "workdir": workdir, "cwd": cwd, "env": env, "limits": limits, "labels": labels}
        rest.update(record=record, replay=replay)
        params = run_params(argv, stdin, on_event is not None, key=key, approved=approved, **rest)
        return cast(Result, await self.request("run", params, on_event))

    async def get(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, await self.request("get", {"key": key, "id": id}))

    async def wait(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, await self.request("wait", {"key": key, "id": id}))

    async def cancel(self, *, key: str | None = None, id: str | None = None) -> Status:
        return cast(Status, await self.request("cancel", {"key": key, "id": id}))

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
        workdir: str | None = None,
        policy: str | None = None,
        approved: bool = False,
    ) -> Result:
        params = {"path": path, "base64": encode(data), "workdir": workdir, "policy": policy, "approved": approved}
        return transferred(path, await self.request("put_file", params))

    async def get_file(
        self,
        path: str,
        *,
        offset: int | None = None,
        length: int | None = None,
        workdir: str | None = None,
        policy: str | None = None,
        approved: bool = False,
    ) -> bytes:
        params = {
            "path": path,
            "offset": offset,
            "length": length,
            "workdir": workdir,
            "policy": policy,
            "approved": approved,
        }
        reply = await self.request("get_file", params)
        transferred(path, reply)
        return base64.b64decode(reply["base64"])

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
